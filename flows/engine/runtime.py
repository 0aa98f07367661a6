"""The seam between the driver and the world: a writer keeps what happens, and a scheduler says when things happen.

A worker gives the driver a `JournalWriter` and a `LeaseScheduler`. A flow test gives it a pair that work in memory.
"""

from collections.abc import Callable, Collection, Iterable, Set
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol
from uuid import UUID

from flows.engine.call_channel import CallChannel
from flows.engine.child_states import ChildStates
from flows.engine.events import Event, WaitExpired
from flows.engine.progress import Progress, Visit
from flows.engine.runner import Turns
from flows.graph.rails import RailExceeded
from flows.models import Execution
from flows.nodes.contract import Ask, Node, Step
from qadra.llm.usage import Usage

if TYPE_CHECKING:
    from flows.engine.waits import Waits

StepFunction = Callable[[Step], Any]
IN_FLIGHT = object()


class Writer:
    """Keeps an execution's events and children. A method that a subclass leaves alone does nothing."""

    execution: Execution
    progress: Progress
    overrun: RailExceeded | None = None
    """Set when a commit finds that a rail is exceeded, such as that on the family's tokens."""

    def flow_data(self) -> Any:
        """Return the JSON of the graph that children may share parts of."""
        return {"nodes": []}

    def record(self, event: Event) -> None:
        """Apply an event to `progress`, and keep it for the next commit."""

    def on_commit(self, effect: Callable[[], object]) -> None:
        """Run `effect` in the next commit's transaction, under the family's lock."""

    def count(self, node_id: str, usage: Usage) -> None:
        """Add a node's usage to its family's in the next commit, which then checks the rail on tokens."""

    def commit(self) -> Turns[None]:
        """Store what has been recorded."""
        yield from ()

    def check_question(self, ask: Ask) -> None:
        """Raise an error if this question must not be put to those whom it is for."""

    def expire(self, event: WaitExpired) -> None:
        """Close a question by its expiry, unless an answer comes first."""

    def postponed(self, node_id: str, deadline: datetime) -> datetime:
        """Return the deadline of a step that waits for children, moved on by the time that a budget has held them."""
        return deadline

    def resume(self) -> None:
        """Mark a paused execution, and its ancestors, as running again."""

    def add_children(self, node_id: str, children: list[Execution]) -> None:
        """Have these new executions run after the next commit."""

    def leaves_for(self, missing_types: Set[str]) -> bool:
        """Return whether the execution will be left for a worker that has these node types. If so, start nothing."""
        return False

    def read_children(self, ids: Collection[UUID]) -> ChildStates:
        """Return which of these children have ended, have paused, or wait for a place."""
        return ChildStates()


class Scheduler(Protocol):
    def is_in_flight(self, node_id: str) -> bool:
        """Return whether `perform` began this node's step, and its result is yet to come."""

    def read_updates(self) -> bool:
        """Read the events that others have appended. Return whether a child may have changed."""

    def finished_steps(self) -> Iterable[tuple[CallChannel, StepFunction]]:
        """Return the channels of the coroutines that have finished, each with a function that gives its result."""

    def channels(self) -> Iterable[CallChannel]:
        """Return the channels of the coroutines that are in flight."""

    def channel(self, node_id: str) -> CallChannel | None:
        """Return the channel of this node's coroutine, if it is in flight."""

    def drop(self, node_id: str) -> None:
        """Interrupt this node's coroutine, if it is in flight. Its result never comes."""

    def is_stopping(self) -> bool:
        """Return whether the driver should start nothing more."""

    def due_alarm(self, visit: Visit) -> datetime | None:
        """Return the visit's retry time, timer, expiry or deadline, if one has come."""

    def choose(self, ready: Collection[str]) -> list[str]:
        """Return the ready nodes to run before the next commit."""

    def perform(self, node: Node, step: Step, function: StepFunction) -> Any:
        """Run a step, and return its result or IN_FLIGHT."""

    def wait(self, waits: "Waits") -> Turns[bool]:
        """Wait for more work, when no step was chosen. Return False once the driver should stop."""
