"""Steps that wait: for a retry, a timer, a person or children. Each wait is in the journal, and holds nothing."""

from collections.abc import Container, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn

from flows.engine import events
from flows.engine.calls import Calls
from flows.engine.children import Children
from flows.engine.coroutines import timed_out
from flows.engine.progress import Visit
from flows.engine.runtime import Scheduler, StepFunction
from flows.engine.steps import Steps
from flows.nodes.children import Outputs
from flows.nodes.contract import Step
from flows.status import ExecutionStatus


class Waits:
    def __init__(self, steps: Steps, children: Children, calls: Calls, scheduler: Scheduler) -> None:
        self._calls, self._scheduler = calls, scheduler
        self._steps, self._children, self._writer, self._progress = steps, children, steps.writer, steps.progress
        self._postponed: dict[tuple[str, datetime | None], datetime] = {}
        """The later time of each deadline that a used-up budget has put off, by its node and its first time."""

    def resumable(self, ready: Container[str]) -> Iterator[tuple[str, StepFunction]]:
        """Yield each node that can go on, with what to run. A step that is neither busy nor waiting lost its worker."""
        for node_id, visit in list(self._progress.active.items()):
            if visit.waiting_calls:
                self._calls.end_waits(node_id, visit)
            is_busy = node_id in ready or node_id in self._calls.blocked or self._scheduler.is_in_flight(node_id)
            if not (is_busy or self._progress.ended) and (function := self._next_function(node_id, visit)):
                yield node_id, function

    def next_alarm(self) -> float | None:
        active, is_in_flight = self._progress.active.items(), self._scheduler.is_in_flight
        alarms = [(node, visit.alarm()) for node, visit in active if visit.waiting_calls or not is_in_flight(node)]
        return min((self._postponed.get((node, at), at).timestamp() for node, at in alarms if at), default=None)

    def has_running_children(self) -> bool:
        return not all(map(self._children.all_paused, self._progress.active.values()))

    def paused_children_to_watch(self) -> int:
        return self._children.paused_to_watch()

    def is_on_others(self) -> bool:
        """Return whether any step waits, so that another process may have news for it."""
        return any(visit.wait or visit.waiting_calls for visit in self._progress.active.values())

    def state_bytes(self) -> int:
        return self._steps.state_size.total

    def is_only_on_people(self) -> bool:
        waits: list[events.NodeWaiting | None] = []
        for visit in self._progress.active.values():
            waits += [wait.event for wait in visit.waiting_calls.values()] or [visit.wait]
        return all(wait and wait.kind != "timer" for wait in waits) and not self.has_running_children()

    def _next_function(self, node_id: str, visit: Visit) -> StepFunction | None:
        node, wait, alarm = self._steps.graph.nodes[node_id], visit.wait, self._scheduler.due_alarm(visit)
        is_due = alarm is not None
        if wait is None:
            if visit.retry_at and not is_due:
                return None
            if visit.running_calls or not visit.is_suspended:
                self._steps.restart(node_id)
            return node.run
        if visit.waiting_calls:  # `resume` made them, so its own wait is over
            is_due, alarm = True, wait.until
        timed_out = is_due and alarm != wait.until
        if wait.wait_id:
            if is_due and not (visit.answer or visit.expiry):
                self._writer.expire(events.WaitExpired(node_id=node_id, wait_id=wait.wait_id, timed_out=timed_out))
            if visit.expiry:
                return self._time_out if visit.expiry.timed_out else partial(node.resume, reply=None)
            return partial(node.resume, reply=visit.answer.input) if visit.answer else None
        if wait.kind == "children":
            timed_out = timed_out and not (alarm and self._is_postponed(node_id, alarm))
            return self._advance_children(node_id, visit, timed_out=timed_out)
        return self._time_out if timed_out else partial(node.resume, reply=None) if is_due else None

    def _is_postponed(self, node_id: str, deadline: datetime) -> bool:
        """Return whether a deadline that has come is put off, since a budget has held the step's children."""
        now, key = datetime.now(UTC), (node_id, deadline)
        if self._postponed.get(key, deadline) <= now:
            self._postponed[key] = self._writer.postponed(node_id, deadline)
        return self._postponed[key] > now

    def _advance_children(self, node_id: str, visit: Visit, *, timed_out: bool) -> StepFunction | None:
        try:
            if self._children.advance(node_id, visit):
                outputs = Outputs((visit.results[index] for index in range(len(visit.results))), visit.errors)
                return partial(self._steps.graph.nodes[node_id].resume, reply=outputs)
        except Exception as error:
            self._children.fail(self._steps.step(node_id), error)
            return None
        if timed_out and self._progress.status == ExecutionStatus.PAUSED:
            self._writer.resume()
        return self._time_out if timed_out else None

    def _time_out(self, step: Step) -> NoReturn:
        raise timed_out(self._steps.graph.nodes[step.node_id], step)
