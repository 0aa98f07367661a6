"""When a worker's driver runs steps, waits for calls and timers, and gives up its lease."""

import inspect
import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any

from flows.engine import dispatch, heads, leases, metrics, runner
from flows.engine.call_channel import CallChannel
from flows.engine.coroutines import Coroutines
from flows.engine.progress import Visit
from flows.engine.runner import Turns, Wakeup
from flows.engine.runtime import IN_FLIGHT, Scheduler, StepFunction
from flows.engine.waits import Waits
from flows.engine.writer import JournalWriter
from flows.nodes import connecting, outgoing
from flows.nodes.contract import Node, Step
from qadra.core import db, large_values

# In seconds.
TIME_SLICE = 2.0
LINGER = 0.75
"""Releasing a lease costs a checkpoint and a reload, so a driver waits this long for a timer or a child."""
REST_PER_PAUSED_CHILD = 0.0005
"""A parent's work on a wake-up grows with its paused children, so it lets the wake-ups of that long gather."""
GRACE = 3.0
"""How long a worker that is stopping waits for its calls."""

EVENTS_PER_SLICE = 2_000
"""With fewer, a checkpoint is not worth writing, so a driver keeps its lease unless others wait for a place."""
STEPS_PER_COMMIT = 16


@dataclass(frozen=True)
class _Finished:
    """Gives the result of a step's coroutine. Its work is done, so the gate has nothing left to hold."""

    future: Future[Any]

    def __call__(self, step: Step) -> Any:
        return self.future.result()


class LeaseScheduler(Scheduler):
    def __init__(self, writer: JournalWriter) -> None:
        self._writer, self._lease, self.coroutines = writer, writer.lease, Coroutines(writer)
        self._call_began: dict[str, float] = {}
        self._began, self._first_seq = time.monotonic(), writer.seq
        self._stopping = False
        self._stop_by: float | None = None
        self._large_values = large_values.Holder()
        large_values.holder.set(self._large_values)  # in this driver's own context, which its coroutines inherit

    def close(self) -> None:
        self.coroutines.close()
        self._large_values.close()

    def is_in_flight(self, node_id: str) -> bool:
        return node_id in self.coroutines.channels

    def read_updates(self) -> bool:
        self._lease.wakeup.is_set = False
        if has_updates := self._lease.has_updates:
            self._lease.has_updates = False
            self._lease.wakes = self._writer.catch_up()
        return has_updates

    def finished_steps(self) -> Iterator[tuple[CallChannel, StepFunction]]:
        for channel, future in self.coroutines.finished():
            yield channel, _Finished(future)

    def channels(self) -> list[CallChannel]:
        return list(self.coroutines.channels.values())

    def channel(self, node_id: str) -> CallChannel | None:
        return self.coroutines.channels.get(node_id)

    def drop(self, node_id: str) -> None:
        self.coroutines.drop(node_id)
        self._call_began.pop(node_id, None)
        self._began = time.monotonic()  # or the execution would be handed on, only to replay its calls and pause

    def is_stopping(self) -> bool:
        if leases.handing_over.is_set():
            self._stop_by = self._stop_by or time.monotonic() + GRACE
        self._stopping = bool(self._stop_by) or self._has_had_its_slice()
        return self._stopping or self._writer.is_leaving

    def due_alarm(self, visit: Visit) -> datetime | None:
        return alarm if (alarm := visit.alarm()) and alarm <= datetime.now(UTC) else None

    def choose(self, ready: Collection[str]) -> list[str]:
        return list(islice(ready, STEPS_PER_COMMIT))

    def perform(self, node: Node, step: Step, function: StepFunction) -> Any:
        began = self._call_began.pop(step.node_id, None) or time.monotonic()
        try:
            if not isinstance(function, _Finished):
                outgoing.admit_step(node, step)
            if connecting.is_foreign(node):
                connecting.announce_reads(node, step)
                if not (isinstance(function, _Finished) or inspect.iscoroutinefunction(function)):
                    self._prepare_to_block()
            if not inspect.isawaitable(result := function(step)):
                return result
            self.coroutines.start(node, step, result)
            self._call_began[step.node_id] = began
            return IN_FLIGHT
        finally:
            if step.node_id not in self._call_began:
                metrics.stepped(type(node).__name__, time.monotonic() - began)

    def wait(self, waits: Waits) -> Turns[bool]:
        self._large_values.release()
        self._lease.size, self._lease.expects_updates = waits.state_bytes(), waits.is_on_others()
        return (yield from self._wait_for_work(waits)) or not self._release(waits)

    def _prepare_to_block(self) -> None:
        """Give back what others need, before a node that may wait on anything without a coroutine."""
        db.release()
        self._large_values.release()
        runner.step_aside(for_long=True)

    def _has_had_its_slice(self) -> bool:
        if self.coroutines or time.monotonic() - self._began <= TIME_SLICE:
            return False
        return self._writer.seq - self._first_seq >= EVENTS_PER_SLICE or leases.crowded.is_set()

    def _wait_for_work(self, waits: Waits) -> Turns[bool]:
        """Wait for a call, or briefly for a timer or a child. Return whether there may be more to do here."""
        sleep = partial(runner.sleep, self._lease.wakeup)
        if self._writer.is_leaving and not self._stop_by:  # its calls end first, or the next worker would repeat them
            return bool(self.coroutines) and (yield from sleep())
        if self._stopping:
            return bool(self.coroutines and self._stop_by and (yield from sleep(self._stop_by - time.monotonic())))
        alarm = waits.next_alarm()
        delay = None if alarm is None else min(alarm - time.time(), 3600)
        if self.coroutines or (delay is not None and delay <= LINGER):
            yield from sleep(delay)
            return True
        yield from runner.sleep(Wakeup(), min(waits.paused_children_to_watch() * REST_PER_PAUSED_CHILD, LINGER))
        return self._lease.has_updates or (waits.has_running_children() and (yield from sleep(LINGER)))

    def _release(self, waits: Waits) -> bool:
        self.coroutines.close()
        if self._writer.is_leaving:
            self._writer.leave()
            return True
        if not self._stopping:
            return self._writer.release(due=waits.next_alarm(), pause=waits.is_only_on_people())
        if released := self._writer.release(due=heads.due_soon(), pause=False):
            dispatch.send(self._lease.execution_id)
        return released
