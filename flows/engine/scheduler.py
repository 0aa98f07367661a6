"""When a worker's driver runs steps, waits for calls and timers, and gives up its lease."""

import inspect
import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from flows.engine import dispatch, leases, metrics
from flows.engine.calls import Calls
from flows.engine.progress import Visit
from flows.engine.runtime import IN_FLIGHT, Scheduler, StepFunction
from flows.engine.waits import Waits
from flows.engine.writer import JournalWriter
from flows.nodes.contract import Node, Step
from qadra.core import db

# In seconds.
TIME_SLICE = 2.0
LINGER = 0.75
"""Releasing a lease costs a checkpoint and a reload, so a driver waits this long for a timer or a child."""
GRACE = 3.0
"""How long a worker that is stopping waits for its calls."""
CONNECTION_SLICE = 0.05

STEPS_PER_COMMIT = 16


class LeaseScheduler(Scheduler):
    def __init__(self, writer: JournalWriter) -> None:
        self._writer, self._lease, self.calls = writer, writer.lease, Calls(writer.lease.wakeup)
        self._call_began: dict[str, float] = {}
        self._began = self._connected = time.monotonic()
        self._stopping = False
        self._stop_by: float | None = None

    def is_in_flight(self, node_id: str) -> bool:
        return node_id in self.calls

    def read_updates(self) -> bool:
        if self._lease.wakeup.is_set():
            self._lease.wakeup.clear()
        if has_updates := self._lease.has_updates:
            self._lease.has_updates = False
            self._lease.wakes = self._writer.catch_up()
        return has_updates

    def finished_calls(self) -> Iterator[tuple[Step, StepFunction]]:
        for step, future in self.calls.finished():
            yield step, lambda _, future=future: future.result()  # type: ignore[misc]

    def is_stopping(self) -> bool:
        if leases.handing_over.is_set():
            self._stop_by = self._stop_by or time.monotonic() + GRACE
        self._stopping = bool(self._stop_by) or (not self.calls and time.monotonic() - self._began > TIME_SLICE)
        return self._stopping or self._writer.is_leaving

    def due_alarm(self, visit: Visit) -> datetime | None:
        return alarm if (alarm := visit.alarm()) and alarm <= datetime.now(UTC) else None

    def choose(self, ready: Collection[str]) -> list[str]:
        if (now := time.monotonic()) - self._connected > CONNECTION_SLICE:
            self._connected = now
            db.release()
        return list(islice(ready, STEPS_PER_COMMIT))

    def perform(self, node: Node, step: Step, function: StepFunction) -> Any:
        began = self._call_began.pop(step.node_id, None) or time.monotonic()
        try:
            if not inspect.isawaitable(result := function(step)):
                return result
            self.calls.start(node, step, result, seq=self._writer.seq)
            self._call_began[step.node_id] = began
            return IN_FLIGHT
        finally:
            if step.node_id not in self._call_began:
                metrics.stepped(type(node).__name__, time.monotonic() - began)

    def wait(self, waits: Waits) -> bool:
        return self._wait_for_work(waits) or not self._release(waits)

    def _wait_for_work(self, waits: Waits) -> bool:
        """Wait for a call, or briefly for a timer or a child. Return whether there may be more to do here."""
        db.release()
        wakeup = self._lease.wakeup
        if self._writer.is_leaving and not self._stop_by:  # its calls end first, or the next worker would repeat them
            return bool(self.calls) and wakeup.wait()
        if self._stopping:
            return bool(self.calls and self._stop_by and wakeup.wait(self._stop_by - time.monotonic()))
        alarm = waits.next_alarm()
        delay = None if alarm is None else min(alarm - time.time(), 3600)
        if self.calls or (delay is not None and delay <= LINGER):
            wakeup.wait(delay)
            return True
        return self._lease.has_updates or (waits.has_running_children() and wakeup.wait(LINGER))

    def _release(self, waits: Waits) -> bool:
        self.calls.close()
        if self._writer.is_leaving:
            self._writer.leave()
            return True
        if not self._stopping:
            return self._writer.release(due=waits.next_alarm(), pause=waits.is_only_on_people())
        if released := self._writer.release(due=dispatch.due_soon(), pause=False):
            dispatch.send(self._lease.execution_id)
        return released
