"""Steps that wait: for a retry, a timer, a person or children. Each wait is in the journal, and holds nothing."""

from collections.abc import Callable, Container, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any, NoReturn

from flows.engine import events, family
from flows.engine.calls import timed_out
from flows.engine.children import Children
from flows.engine.progress import Visit
from flows.engine.steps import Steps
from flows.nodes.contract import Step
from flows.status import ExecutionStatus

StepFunction = Callable[[Step], Any]


class Waits:
    def __init__(self, steps: Steps, children: Children) -> None:
        self._steps, self._children, self._writer, self._progress = steps, children, steps.writer, steps.progress

    def over(self, busy: Container[str]) -> Iterator[tuple[str, StepFunction]]:
        """Each node that can go on, with what it is to do. A step that is neither busy nor waiting lost its worker."""
        for node_id, visit in list(self._progress.active.items()):
            if node_id not in busy and not self._progress.ended and (work := self._tend(node_id, visit)):
                yield node_id, work

    def next_alarm(self, busy: Container[str]) -> float | None:
        idle = (visit for node_id, visit in self._progress.active.items() if node_id not in busy)
        return min((alarm.timestamp() for visit in idle if (alarm := _alarm(visit))), default=None)

    def on_running_children(self) -> bool:
        return not all(map(self._children.all_paused, self._progress.active.values()))

    def only_on_people(self) -> bool:
        waits = [visit.wait for visit in self._progress.active.values()]
        return all(wait and wait.kind != "timer" for wait in waits) and not self.on_running_children()

    def _tend(self, node_id: str, visit: Visit) -> StepFunction | None:
        node, wait, alarm = self._steps.graph.nodes[node_id], visit.wait, _alarm(visit)
        is_due = alarm is not None and alarm <= datetime.now(UTC)
        if wait is None:
            if alarm and not is_due:
                return None
            self._steps.restart(node_id)
            return node.run
        timed_out = is_due and alarm != wait.until
        if wait.wait_id:
            if is_due and not (visit.answer or visit.expiry):
                self._expire(events.WaitExpired(node_id=node_id, wait_id=wait.wait_id, timed_out=timed_out))
            if visit.expiry:
                return self._time_out if visit.expiry.timed_out else partial(node.resume, reply=None)
            return partial(node.resume, reply=visit.answer.input) if visit.answer else None
        if wait.kind == "children":
            return self._tend_children(node_id, visit, timed_out=timed_out)
        return self._time_out if timed_out else partial(node.resume, reply=None) if is_due else None

    def _expire(self, event: events.WaitExpired) -> None:
        """An answer may come at the same moment, so the question's row decides between them."""
        self._writer.commit()
        family.settle(self._writer.execution, event)
        self._writer.catch_up()

    def _tend_children(self, node_id: str, visit: Visit, *, timed_out: bool) -> StepFunction | None:
        try:
            if self._children.tend(node_id, visit):
                outputs = [visit.results[index] for index in range(len(visit.results))]
                return partial(self._steps.graph.nodes[node_id].resume, reply=outputs)
        except Exception as error:
            self._steps.fail(self._steps.step(node_id), error)
            return None
        if timed_out and self._progress.status == ExecutionStatus.PAUSED:
            self._writer.resume()
        return self._time_out if timed_out else None

    def _time_out(self, step: Step) -> NoReturn:
        raise timed_out(self._steps.graph.nodes[step.node_id], step)


def _alarm(visit: Visit) -> datetime | None:
    if visit.wait is None:
        return visit.retry_at
    return min(filter(None, (visit.wait.until, visit.wait.deadline)), default=None)
