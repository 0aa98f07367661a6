"""An execution's progress: a pure fold over its events. It needs no graph, so it holds for any later planner."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, Self
from uuid import UUID

from pydantic import TypeAdapter

from flows.engine import changes, events
from flows.engine.events import Arrival, Event
from flows.status import ENDED, ExecutionStatus
from qadra.llm.usage import Usage


@dataclass(kw_only=True)
class CallWait:
    """A recorded call that waits for a person, a timer or a child."""

    event: events.NodeWaiting
    answer: events.InputReceived | None = None
    has_expired: bool = False
    child_id: UUID | None = None

    @property
    def is_settled(self) -> bool:
        return self.has_expired or self.answer is not None


@dataclass(kw_only=True)
class Visit:
    """A node's turn, from its start until it completes or fails for good. A node has one at a time."""

    number: int
    rounds: tuple[str, ...]
    attempt: int = 1
    retry_at: datetime | None = None
    wait: events.NodeWaiting | None = None
    answer: events.InputReceived | None = None
    expiry: events.WaitExpired | None = None
    children: dict[UUID, int] = field(default_factory=dict)
    """The unfinished child executions, each with the index of its item."""
    results: dict[int, Any] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    """Why items failed, if the wait keeps that."""
    earlier_waits: int = 0
    """How many times this attempt had waited before `wait`."""

    # The results of recorded calls are in the journal alone, so that a checkpoint does not grow with them.
    has_calls: bool = False
    running_calls: list[str] = field(default_factory=list)
    waiting_calls: dict[str, CallWait] = field(default_factory=dict)
    is_suspended: bool = False
    """Whether the step's coroutine may have been dropped on purpose, so that to run it again is no recovery."""

    def __post_init__(self) -> None:
        # A checkpoint of format 1 can hold an earlier question's reply beside a later question.
        self.answer = self.answer if self.answer and self.is_settled_by(self.answer) else None
        self.expiry = self.expiry if self.expiry and self.is_settled_by(self.expiry) else None

    def is_settled_by(self, event: events.WaitSettled) -> bool:
        return self.wait is not None and self.wait.wait_id == event.wait_id

    def alarm(self) -> datetime | None:
        """Return the next time at which this visit has something to do."""
        if self.waiting_calls:
            return min(filter(None, (wait.event.until for wait in self.waiting_calls.values())), default=None)
        return min(filter(None, (self.wait.until, self.wait.deadline)), default=None) if self.wait else self.retry_at

    def child_ids(self) -> list[UUID]:
        """Return the visit's unfinished child executions, those of its recorded calls included."""
        return [*self.children, *(wait.child_id for wait in self.waiting_calls.values() if wait.child_id)]


@dataclass(kw_only=True)
class OpenLoop:
    rounds: tuple[str, ...]
    """The rounds of the outer Loops and cycles that this Loop runs in."""
    items: list[Any] | None
    saved: dict[str, Any]
    collected: list[Any] = field(default_factory=list)
    count: int = 0
    began: int = 0
    """How many steps the execution had started when the Loop's latest round began."""
    ended: bool = False


@dataclass(kw_only=True)
class Bookkeeping:
    """The part of an execution's progress that only the engine reads."""

    queue: dict[str, Arrival] = field(default_factory=dict)
    active: dict[str, Visit] = field(default_factory=dict)
    loops: dict[str, OpenLoop] = field(default_factory=dict)
    steps: int = 0
    calls: int = 0
    """How many recorded calls have ended."""
    completed_at: dict[str, int] = field(default_factory=dict)
    """For each node, how many steps had started when it last completed."""
    outputs: dict[str, Any] | None = None
    """The merged outputs of the End nodes reached so far."""
    dead_end: tuple[str, str | None] | None = None
    """The last node, and its handle, that led nowhere."""
    retry_at: datetime | None = None
    """Set if the execution failed for a transient reason: the earliest time for its parent to try again."""
    earlier_seeds: events.EarlierSeeds = field(default_factory=dict)


@dataclass(kw_only=True)
class Progress(Bookkeeping):
    status: ExecutionStatus = ExecutionStatus.PENDING
    state: dict[str, Any] = field(default_factory=dict)
    node_states: dict[str, dict[str, Any]] = field(default_factory=dict)
    current_node_id: str | None = None
    output: dict[str, Any] | None = None
    error: str | None = None
    error_code: str | None = None

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def has_cancelled_nodes(self) -> bool:
        """Whether its end cut a step short, which may have left a question or a child behind."""
        return any(node["status"] == "cancelled" for node in self.node_states.values())

    @property
    def has_completed_plainly(self) -> bool:
        """Whether it has completed with no recorded call and no cancelled node, and so has left nothing to close."""
        return self.status == ExecutionStatus.COMPLETED and not (self.calls or self.has_cancelled_nodes)

    def checkpoint(self) -> dict[str, Any]:
        """Return this progress as values for the columns of the execution's row."""
        internal = Bookkeeping(**{name: getattr(self, name) for name in Bookkeeping.__dataclass_fields__})
        bookkeeping = _bookkeeping_adapter().dump_python(internal, mode="json", exclude_defaults=True)
        columns = {name: getattr(self, name) for name in _COLUMNS}
        return {**columns, "status": self.status.value, "execution_queue": list(self.queue), "bookkeeping": bookkeeping}

    @classmethod
    def from_checkpoint(cls, row: Any) -> Self:
        """Load a row's checkpoint. Its status may be ahead of the rest, but the later events end at that status too."""
        internal = vars(_bookkeeping_adapter().validate_python(row.bookkeeping))
        columns = {name: getattr(row, name) for name in _COLUMNS}
        columns |= {"state": dict(row.state), "node_states": {id: dict(node) for id, node in row.node_states.items()}}
        return cls(**internal, **columns, status=ExecutionStatus(row.status))

    def apply(self, event: Event) -> None:
        # A driver hears of an answer or a resumption only after it has applied events that follow them in the
        # journal. The two orders give the same progress, provided that nothing changes an ended one.
        if self.ended:
            return
        match event:
            case events.NodeStarted():
                self._start(event)
            case events.NodeCompleted():
                self._complete(event)
            case events.NodeFailed():
                self._fail(event)
            case events.CallStarted() | events.CallEnded():
                self._call(event)
            case events.NodeWaiting(key=str(key)):
                self._call_waits(event, key)
            case events.ChildStarted(key=str(key)):
                self.active[event.node_id].waiting_calls[key].child_id = event.child_id
            case events.ChildFinished(key=str()):
                self._add_usage(event)
            case events.NodeWaiting():
                self._wait(event)
            case events.WaitSettled():
                self._settle(event)
            case events.ChildStarted():
                self.active[event.node_id].children[event.child_id] = event.index
            case events.ChildFinished():
                self._finish_item(event)
            case events.FlowStarted():
                self.status, self.state = ExecutionStatus.RUNNING, dict(event.input)
                self.node_states = unvisited(event.node_ids)
                self.queue[event.start] = Arrival(node_id=event.start)
            case events.FlowDerived():
                self._write(event)
                self.earlier_seeds = event.earlier_seeds
                for visit in self.active.values():
                    visit.is_suspended = visit.has_calls
            case events.FlowPaused():
                self.status = ExecutionStatus.PAUSED
            case events.FlowResumed():
                self.status = ExecutionStatus.RUNNING
            case events.FlowCompleted():
                self.output = event.output
                self._end(ExecutionStatus.COMPLETED)
            case events.FlowFailed():
                self.error, self.error_code, self.retry_at = event.error, event.code, event.retry_at
                self._end(ExecutionStatus.FAILED)
            case events.FlowCancelled():
                self._end(ExecutionStatus.CANCELLED)

    def _start(self, event: events.NodeStarted) -> None:
        node_id = self.current_node_id = event.node_id
        if visit := self.active.get(node_id):  # its next attempt, or a recovery, whose recorded calls go on waiting
            visit.attempt, visit.retry_at, visit.running_calls = event.attempt, None, []
        else:
            rounds = (self.loops.get(node_id) or self.queue.pop(node_id)).rounds
            self.active[node_id] = Visit(number=event.visit, attempt=event.attempt, rounds=rounds)
            self.steps += 1
        self.node_states[node_id].update(status="running", visits=event.visit)
        self.node_states[node_id].pop("error", None)

    def _wait(self, event: events.NodeWaiting) -> None:
        """Begin a wait. A node that waits again keeps nothing of its last wait, and that counts as another step."""
        visit = self.active[event.node_id]
        if visit.wait:
            visit.answer, visit.expiry, visit.results, visit.errors = None, None, {}, {}
            visit.earlier_waits += 1
            self.steps += 1
        visit.wait, visit.running_calls, visit.waiting_calls = event, [], {}
        self._set_status(event.node_id, "waiting_for_input" if event.wait_id else "waiting")

    def _finish_item(self, event: events.ChildFinished) -> None:
        self._add_usage(event)
        visit = self.active[event.node_id]
        if event.child_id:
            del visit.children[event.child_id]
        visit.results[event.index] = event.output
        if visit.wait and visit.wait.keeps_errors and (cause := event.cause):
            visit.errors[event.index] = cause

    def _settle(self, event: events.WaitSettled) -> None:
        if (visit := self.active.get(event.node_id)) is None:
            return
        if visit.is_settled_by(event):
            if isinstance(event, events.InputReceived):
                visit.answer = event
            elif isinstance(event, events.WaitExpired):
                visit.expiry = event
            self._set_status(event.node_id, "running")
        for wait in visit.waiting_calls.values():
            if wait.event.wait_id == event.wait_id:
                wait.answer = event if isinstance(event, events.InputReceived) else None
                wait.has_expired = wait.answer is None
                self._set_status(event.node_id, "running")

    def _call(self, event: events.CallStarted | events.CallEnded) -> None:
        visit = self.active[event.node_id]
        visit.running_calls = [key for key in visit.running_calls if key != event.key]
        if isinstance(event, events.CallStarted):
            visit.running_calls.append(event.key)
            visit.has_calls, visit.is_suspended = True, False
        else:
            visit.is_suspended = bool(visit.waiting_calls)
            visit.waiting_calls.pop(event.key, None)
            self.calls += 1
            self._add_usage(event)
        self._set_status_by_calls(event.node_id)

    def _call_waits(self, event: events.NodeWaiting, key: str) -> None:
        visit = self.active[event.node_id]
        visit.running_calls = [other for other in visit.running_calls if other != key]
        visit.waiting_calls[key], visit.is_suspended = CallWait(event=event), True
        self._set_status_by_calls(event.node_id)

    def _set_status_by_calls(self, node_id: str) -> None:
        visit = self.active[node_id]
        waits = visit.waiting_calls.values()
        if visit.running_calls or not waits or any(wait.is_settled for wait in waits):
            self._set_status(node_id, "running")
        else:
            self._set_status(node_id, "waiting_for_input" if any(wait.event.wait_id for wait in waits) else "waiting")

    def _complete(self, event: events.NodeCompleted) -> None:
        self._add_usage(event)
        visit = self._leave(event)
        self.completed_at[event.node_id] = self.steps
        self._set_status(event.node_id, "running" if event.loop else "completed")
        if event.loop:
            opened = OpenLoop(rounds=visit.rounds, items=event.loop.items, saved=event.loop.saved)
            loop = self.loops.setdefault(event.node_id, opened)
            loop.collected += event.loop.collected
            loop.count += 1
            loop.began = self.steps
        else:
            self.loops.pop(event.node_id, None)
        if event.output is not None:
            self.outputs = {**(self.outputs or {}), **event.output}
        for loop_id in event.ends_loops:
            self.loops[loop_id].ended = True

    def _fail(self, event: events.NodeFailed) -> None:
        self._add_usage(event)
        self.node_states[event.node_id].update(status="waiting" if event.retry_at else "failed", error=event.error)
        if event.retry_at:
            failed = self.active[event.node_id]
            waiting = Visit(number=event.visit, attempt=event.attempt, rounds=failed.rounds, retry_at=event.retry_at)
            self.active[event.node_id], waiting.has_calls = waiting, failed.has_calls
        else:
            self.current_node_id = event.node_id
            self._leave(event)
            self.loops.pop(event.node_id, None)

    def _write(self, event: events.StepEnded | events.FlowDerived) -> None:
        if isinstance(event, events.StepEnded) and event.changes:
            self.state.update(changes.writes_of(event, self.state))
        else:
            self.state.update(event.writes)
        for key in event.unset:
            self.state.pop(key, None)

    def _leave(self, event: events.StepEnded) -> Visit:
        self._write(event)
        for arrival in event.next:
            if earlier := self.queue.get(arrival.node_id):
                rounds = tuple(dict.fromkeys(earlier.rounds + arrival.rounds))
                arrival = Arrival(node_id=arrival.node_id, rounds=rounds, back=earlier.back or arrival.back)
            self.queue[arrival.node_id] = arrival
        if not event.next:
            self.dead_end = (event.node_id, event.handle)
        return self.active.pop(event.node_id)

    def _add_usage(self, event: events.StepEnded | events.ChildFinished | events.CallEnded) -> None:
        if event.usage:
            node = self.node_states[event.node_id]
            node["usage"] = (Usage.from_json(node.get("usage", {})) + event.usage).as_json()

    def _set_status(self, node_id: str, status: str) -> None:
        self.node_states[node_id]["status"] = status

    def _end(self, status: ExecutionStatus) -> None:
        self.status = status
        for node_id in (*self.active, *self.loops):
            self._set_status(node_id, "cancelled")
        if status == ExecutionStatus.COMPLETED:
            for node in self.node_states.values():
                if not node["visits"]:
                    node["status"] = "skipped"
        self.queue, self.active, self.loops, self.completed_at, self.outputs = {}, {}, {}, {}, None


def unvisited(node_ids: list[str]) -> dict[str, dict[str, Any]]:
    return {node_id: {"status": "pending", "visits": 0} for node_id in node_ids}


_COLUMNS = ("state", "node_states", "current_node_id", "output", "error", "error_code")


@cache
def _bookkeeping_adapter() -> TypeAdapter[Bookkeeping]:
    return TypeAdapter(Bookkeeping)
