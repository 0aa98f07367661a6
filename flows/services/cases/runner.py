"""Running a case on the engine's own driver, with a writer and a scheduler that keep to memory.

The case stands in for people, the clock and whatever reaches outside. Where branches run side by side, their steps
finish in the order of the expected path, so a race goes the way that it went when the case was recorded.
"""

import asyncio
import inspect
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID, uuid4

from flows.engine import events
from flows.engine.child_states import ChildStates
from flows.engine.creation import Snapshot
from flows.engine.driver import Driver
from flows.engine.progress import Progress, Visit
from flows.engine.runner import Turns
from flows.engine.runtime import IN_FLIGHT, Scheduler, StepFunction, Writer
from flows.engine.waits import Waits
from flows.graph.fields import Field, check_input
from flows.models import Execution
from flows.nodes.contract import CallError, CallRequest, Done, Fatal, Node, NodeError, Recorder, Step
from flows.nodes.errors import Final
from flows.nodes.waiting import HumanInput
from flows.services.cases import sent
from flows.services.cases.format import ARROW, Case, RecordedCall, RecordedResult, child_prefix, path_entry
from flows.status import ENDED
from qadra.core import eventloop
from qadra.core.errors import Invalid

T = TypeVar("T")


class Stalled(Exception):
    """Raised when the case does not say how a step goes on."""

    def __init__(self, name: str, why: str) -> None:
        self.name, self.why = name, why


class CaseRunner:
    """One run of a case: the path and what was sent so far, and the answers and results that are left."""

    def __init__(self, case: Case, *, deadline: float) -> None:
        self.case, self.deadline = case, deadline
        self.path: list[str] = []
        self.sent: sent.Sent = {}
        self.answers = {name: deque(values) for name, values in case.answers.items()}
        self.results = {name: deque(values) for name, values in case.results.items()}

    def run(self, snapshot: Snapshot) -> Progress:
        """Run the flow to its end, or raise `Stalled`."""
        return self.drive(snapshot.execution(self.case.input, tenant_id=uuid4()), prefix="")

    def drive(self, execution: Execution, *, prefix: str) -> Progress:
        writer = MemoryWriter(execution, self.path, prefix)
        driver = Driver(Snapshot.from_execution(execution).graph, writer, CaseScheduler(self, writer), self.case.qadra)
        next(driver.drive(), None)  # it never waits, so one turn is all
        for name in ("status", "output", "error", "error_code"):
            setattr(execution, name, getattr(writer.progress, name))
        execution.bookkeeping = writer.progress.checkpoint()["bookkeeping"]
        return writer.progress

    def note_sent(self, name: str, node: Node, step: Step) -> None:
        options = sent.options(node, step.scope, unfilled=self.case.unfilled.get(name, ()))
        self.sent.setdefault(name, []).append(options)

    def is_next(self, name: str, prefix: str) -> bool:
        """Return whether the expected path goes on with this node, or with one whose name starts with `prefix`."""
        coming = (self.case.expect.path or [])[len(self.path) : len(self.path) + 1]
        return any(entry.partition(ARROW)[0] == name or entry.startswith(prefix) for entry in coming)


class MemoryWriter(Writer):
    """Folds events and notes the path. It stores nothing, and drops every effect."""

    def __init__(self, execution: Execution, path: list[str], prefix: str) -> None:
        self.execution, self.progress, self.path, self.prefix = execution, Progress(), path, prefix
        self.children: dict[UUID, Execution] = {}

    def record(self, event: events.Event) -> None:
        self.progress.apply(event)
        if isinstance(event, events.StepEnded) and not getattr(event, "retry_at", None):
            self.path.append(path_entry(self.prefix + event.node_id, event))

    def add_children(self, node_id: str, children: list[Execution]) -> None:
        self.children |= {child.id: child for child in children}

    def read_children(self, ids: Collection[UUID]) -> ChildStates:
        """Return the children that have ended. None pauses here, since each is run to its end in one go."""
        return ChildStates(ended={each: self.children[each] for each in ids if self.children[each].status in ENDED})


class CaseScheduler(Scheduler):
    """Moves one node at a time. Timers end at once, timeouts never come, and a stalled step stays in flight."""

    def __init__(self, runner: CaseRunner, writer: MemoryWriter) -> None:
        self._runner, self._writer, self._active, self._prefix = runner, writer, writer.progress.active, writer.prefix
        self._stalled: dict[str, Stalled] = {}

    def is_in_flight(self, node_id: str) -> bool:
        return node_id in self._stalled

    def read_updates(self) -> bool:
        return True

    def finished_steps(self) -> tuple[()]:
        return ()

    def channels(self) -> tuple[()]:
        return ()

    def channel(self, node_id: str) -> None:
        return None

    def drop(self, node_id: str) -> None:
        pass

    def is_stopping(self) -> bool:
        return False

    def due_alarm(self, visit: Visit) -> datetime | None:
        return visit.wait.until if visit.wait and visit.wait.kind == "timer" else visit.retry_at

    def choose(self, ready: Collection[str]) -> list[str]:
        """Choose the node that the expected path has next. If it waits, give it what it waits for instead."""
        if not (free := [node_id for node_id in self._active if node_id not in self._stalled]):
            raise next(iter(self._stalled.values()))
        expected = (node for node in free if self._runner.is_next(self._prefix + node, f"{self._prefix}{node}["))
        node_id = next(expected, free[0])
        if time.monotonic() > self._runner.deadline:
            raise Stalled(self._prefix + node_id, "was not run, because the time for the cases is up")
        if node_id in ready:
            return [node_id]
        try:
            if (visit := self._active[node_id]).children:
                self._run_child(self._prefix + node_id, visit)
            elif visit.wait and visit.wait.wait_id:
                self._writer.record(self._answer(visit.wait, visit.wait.wait_id))
        except Stalled as error:
            self._stalled[node_id] = error  # another branch may yet end the execution
        return []

    def perform(self, node: Node, step: Step, function: StepFunction) -> Any:
        if node.reaches_outside() or (isinstance(node, HumanInput) and step.wait_id is None):
            self._runner.note_sent(self._prefix + step.node_id, node, step)
        try:
            return self._recorded(node, step) if node.reaches_outside() else _completed(function(step))
        except Stalled as error:
            self._stalled[step.node_id] = error
            return IN_FLIGHT

    def wait(self, waits: Waits) -> Turns[bool]:
        yield from ()
        return True

    def _recorded(self, node: Node, step: Step) -> Any:
        name = self._prefix + step.node_id
        recorded = _next(self._runner.results, name, "reaches outside, and the case has no result for it")
        if recorded.calls is not None:
            return _replayed(name, node, step, recorded.calls)
        if recorded.error is not None:
            raise _failure(recorded.error, recorded)
        if recorded.handle not in node.handles():
            has = ", ".join(f'"{handle}"' if handle else "the ordinary one" for handle in node.handles())
            raise Stalled(name, f"has a result in the case for none of its handles: {has}")
        result = step.done(recorded.result).writes if "result" in recorded.model_fields_set else {}
        return Done(writes={**result, **recorded.writes}, handle=recorded.handle)

    def _answer(self, wait: events.NodeWaiting, wait_id: UUID) -> events.WaitSettled:
        name = self._prefix + wait.node_id
        if (answer := _next(self._runner.answers, name, "asks a question, and the case has no answer for it")) is None:
            if wait.until is None:
                raise Stalled(name, "never expires, but does in the case")
            return events.WaitExpired(node_id=wait.node_id, wait_id=wait_id)
        try:
            checked = check_input([Field.model_validate(field) for field in wait.fields or ()], answer)
        except Invalid as error:
            raise Stalled(name, f"refuses the case's answer: {error.message}") from None
        return events.InputReceived(node_id=wait.node_id, wait_id=wait_id, input=checked, by=None)

    def _run_child(self, name: str, visit: Visit) -> None:
        prefixes = {child: child_prefix(name, index) for child, index in visit.children.items()}
        chosen = next((child for child in prefixes if self._runner.is_next("", prefixes[child])), next(iter(prefixes)))
        self._runner.drive(self._writer.children[chosen], prefix=prefixes[chosen])


class CaseCalls(Recorder):
    """Gives a node the results of its recorded calls from a case. No call's work is run."""

    def __init__(self, calls: Mapping[str, RecordedCall]) -> None:
        self._calls = calls
        self.missing: str | None = None

    async def call(self, call: CallRequest) -> Any:
        if (recorded := self._calls.get(call.key)) is None:
            self.missing = self.missing or call.key
            raise Fatal("the case has no result for this call")
        if recorded.error is not None:
            raise CallError(recorded.error, code=recorded.code)
        return deepcopy(recorded.result)

    def replays(self, key: str) -> bool:
        return True

    def on_commit(self, effect: Callable[[], object]) -> None:
        pass

    def elapsed(self) -> float:
        return 0


def _failure(message: str, recorded: RecordedResult) -> NodeError:
    """Return a case's error. It is transient, unless its status or `final` says otherwise."""
    kind = Fatal if recorded.fatal else Final if recorded.final else NodeError
    if recorded.status is not None:
        return kind(message, details={"status": recorded.status, "body": recorded.body})
    return kind(message, retry_at=datetime.now(UTC) if kind is NodeError else None)


def _replayed(name: str, node: Node, step: Step, calls: Mapping[str, RecordedCall]) -> Any:
    if not node.replays_calls:
        raise Stalled(name, 'cannot be run on recorded calls; give it a "result" in the case')
    step._recorder = recorder = CaseCalls(calls)
    try:
        return _completed(node.run(step))
    finally:
        if recorder.missing:  # whatever the node made of the error
            raise Stalled(name, f'makes the call "{recorder.missing}", and the case has no result for it')


def _completed(result: Any) -> Any:
    return eventloop.submit(asyncio.wait_for(result, None)).result() if inspect.isawaitable(result) else result


def _next(script: dict[str, deque[T]], name: str, problem: str) -> T:
    if not (left := script.get(name)):
        raise Stalled(name, problem if left is None else f"{problem} this time")
    return left.popleft()
