"""The events of a journal. This is a stored format: a field may be added, with a default, and none may be changed."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Literal
from uuid import UUID

from pydantic import TypeAdapter

from qadra.llm.usage import Usage

_EVENT_TYPES: dict[str, type["Event"]] = {}
_WHICH_CHILD = re.compile(r"^(?:the child for item \d+|its child) (failed: )?")

EarlierSeeds = dict[UUID, dict[str, int]]
"""Seeds, oldest first. Each has, by node, the last visit whose idempotency keys still derive from it."""


class Event:
    name: ClassVar[str]

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            cls.name = name
            _EVENT_TYPES[name] = cls

    def data(self) -> dict[str, Any]:
        return _adapter(self.name).dump_python(self, mode="json", exclude_defaults=True)

    def text(self) -> str:
        """Return `data` as JSON."""
        return _adapter(self.name).serializer.to_json(self, exclude_defaults=True).decode()


def read(name: str, data: dict[str, Any]) -> Event:
    return _adapter(name).validate_python(data)


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_EVENT_TYPES[name])


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """A node that is queued to run, because an edge that leads to it was taken."""

    node_id: str
    rounds: tuple[str, ...] = ()
    """The rounds that this work belongs to, such as `loop:lines` and `cycle:draft`."""
    back: bool = False


@dataclass(frozen=True, kw_only=True)
class NextRound:
    """Marks that a Loop starts another round. Only the first round carries `items` and `saved`."""

    items: list[Any] | None = None
    saved: dict[str, Any] = field(default_factory=dict)
    """The values that the Loop's item and index keys had before it started."""
    collected: list[Any] = field(default_factory=list)


@dataclass(kw_only=True)
class FlowStarted(Event, name="flow_started"):
    input: dict[str, Any]
    start: str
    node_ids: list[str]


@dataclass(kw_only=True)
class FlowDerived(Event, name="flow_derived"):
    """The events before this one were taken over from another execution."""

    kind: Literal["retry", "fork"]
    origin_id: UUID
    seq: int
    by: str | None
    writes: dict[str, Any] = field(default_factory=dict)
    unset: list[str] = field(default_factory=list)
    asks_again: str | None = None
    """Set if the replay starts earlier than was asked, so that the sign-off in this node is asked for again."""
    failed_items: int = 0
    """In a retry of failed items, how many there were."""
    earlier_seeds: EarlierSeeds = field(default_factory=dict)


@dataclass(kw_only=True)
class FlowPaused(Event, name="flow_paused"):
    pass


@dataclass(kw_only=True)
class FlowResumed(Event, name="flow_resumed"):
    pass


@dataclass(kw_only=True)
class FlowCompleted(Event, name="flow_completed"):
    output: dict[str, Any]


@dataclass(kw_only=True)
class FlowFailed(Event, name="flow_failed"):
    error: str
    code: str
    retry_at: datetime | None = None
    """Set if the failure is transient: the earliest time to try again."""


@dataclass(kw_only=True)
class FlowCancelled(Event, name="flow_cancelled"):
    by: str | None = None


@dataclass(kw_only=True)
class NodeStarted(Event, name="node_started"):
    node_id: str
    visit: int
    attempt: int
    recovered: bool = False
    """The attempt was in flight when its worker was lost, and runs again."""


@dataclass(kw_only=True)
class StepEnded(Event):
    node_id: str
    visit: int
    handle: str | None
    writes: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The writes that are stored as changes, and are null in `writes`. Read them through `changes.py`."""
    unset: list[str] = field(default_factory=list)
    next: list[Arrival] = field(default_factory=list)
    usage: Usage | None = None


@dataclass(kw_only=True)
class NodeCompleted(StepEnded, name="node_completed"):
    note: str | None = None
    loop: NextRound | None = None
    output: dict[str, Any] | None = None
    """An End's share of the execution's output."""
    ends_loops: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class NodeFailed(StepEnded, name="node_failed"):
    attempt: int
    error: str
    retry_at: datetime | None = None
    failed_calls: list[str] = field(default_factory=list)
    """The keys of the recorded calls whose errors failed the attempt. The next attempt makes them again."""


@dataclass(kw_only=True)
class NodeWaiting(Event, name="node_waiting"):
    node_id: str
    visit: int
    kind: Literal["timer", "input", "approval", "budget", "children"]
    until: datetime | None = None
    """When a timer ends, or a question expires."""
    deadline: datetime | None = None
    """When the node's `timeout_seconds` fails it."""
    key: str | None = None
    """Set if one of the step's recorded calls waits. Its other calls go on, and may wait too."""

    wait_id: UUID | None = None
    prompt: str | None = None
    fields: list[dict[str, Any]] | None = None
    details: dict[str, Any] = field(default_factory=dict)
    role: str | None = None
    prompt_values: list[tuple[int, int]] | None = None
    assignees: list[str] | None = None
    not_by: list[str] = field(default_factory=list)
    remind_at: datetime | None = None

    items: list[Any] = field(default_factory=list)
    seen: dict[str, Any] = field(default_factory=dict)
    """The keys of state that the children's input reads, with their values when the node started."""
    concurrency: int = 1
    tolerate_failure: bool = False
    count_paused: bool = True
    keeps_errors: bool = False
    flow_id: UUID | None = None
    flow_version: int | None = None


@dataclass(kw_only=True)
class RequestShown(Event, name="request_shown"):
    """Only in a trial: something that a step sent or, if it is held, would have sent."""

    node_id: str
    kind: str
    contents: dict[str, Any]
    is_held: bool


@dataclass(kw_only=True)
class WaitSettled(Event):
    node_id: str
    wait_id: UUID


@dataclass(kw_only=True)
class InputReceived(WaitSettled, name="input_received"):
    input: dict[str, Any]
    by: str | None


@dataclass(kw_only=True)
class WaitExpired(WaitSettled, name="wait_expired"):
    timed_out: bool = False


@dataclass(kw_only=True)
class ChildStarted(Event, name="child_started"):
    node_id: str
    index: int
    child_id: UUID
    key: str | None = None
    """Set if the child is a recorded call."""


@dataclass(kw_only=True)
class ChildFinished(Event, name="child_finished"):
    node_id: str
    index: int
    child_id: UUID | None
    """None if the item's input was refused, so that no child was made."""
    output: Any = None
    error: str | None = None
    code: str | None = None
    """The error's code, or `cancelled`. It tells a viewer from whom the error is withheld that the item failed."""
    usage: Usage | None = None
    key: str | None = None

    @property
    def cause(self) -> str | None:
        """The error, without the words that say which item it is about."""
        return self.error and _WHICH_CHILD.sub(lambda found: "" if found[1] else "it ", self.error)


@dataclass(kw_only=True)
class CallEvent(Event):
    """An event of a recorded call. Its key is unique within the node's visit."""

    node_id: str
    visit: int
    key: str


@dataclass(kw_only=True)
class CallStarted(CallEvent, name="call_started"):
    digest: str = ""
    """The digest of the call's request."""
    about: dict[str, Any] = field(default_factory=dict)
    """What viewers are shown of the call."""
    risky: bool = False
    depends_on: list[str] = field(default_factory=list)
    before_edit: bool = False
    """Set in a replay of an edited flow or state, where the call's result holds only if its digest is unchanged."""


@dataclass(kw_only=True)
class CallEnded(CallEvent):
    usage: Usage | None = None
    seconds: float | None = None
    """How long its work took, unless it waited. The time of a start is that of its commit, which comes later."""
    elapsed: float = 0
    """The seconds that the attempt had worked by then, without its pauses."""


@dataclass(kw_only=True)
class CallCompleted(CallEnded, name="call_completed"):
    result: Any = None
    summary: Any = None
    """What viewers are shown of the result."""
    note: str | None = None


@dataclass(kw_only=True)
class CallFailed(CallEnded, name="call_failed"):
    error: str
    code: str
    details: Any = None
    retry_at: datetime | None = None
    """Set if the failure is transient: the earliest time to try again."""
