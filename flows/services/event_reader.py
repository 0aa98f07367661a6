"""Reading an execution's events for a member: a part at a time, with whole writes, and without what is withheld."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from uuid import UUID

from django.utils.crypto import salted_hmac

from flows.engine import changes, events, journal
from flows.models import Execution
from flows.services import access, visibility
from qadra.core import jsonvalues
from qadra.core.actors import Actor
from qadra.core.parts import PART_BYTES

Shown = dict[str, Any]
"""An event as `EventResponse` describes it. It is a plain dict, because streams send thousands a second."""

BRIEF_BYTES = 4_096
"""A brief event that is larger loses its `_BULKY_KEYS`."""
_BULKY_KEYS = {
    "flow_started": ("input",),
    "node_completed": ("writes", "output"),
    "node_failed": ("writes",),
    "node_waiting": ("items", "seen"),
    "child_finished": ("output",),
}

# The keys of an event that are shown when the contents are withheld. A new key is withheld until it is listed here.
_PUBLIC_KEYS = frozenset(
    {"node_id", "node_ids", "start", "visit", "attempt", "recovered", "handle", "next", "usage", "kind", "wait_id"}
    | {"role", "by", "code", "retry_at", "index", "child_id", "timed_out", "origin_id", "seq", "asks_again"}
    | {"seconds", "elapsed"}
)


class EventReader:
    def __init__(self, actor: Actor, execution: Execution, *, after: int, brief: bool = False) -> None:
        self._actor, self._execution, self._is_brief = actor, execution, brief
        self.after = after
        """The `seq` of the last event that has been read."""
        self._writes, self._followed_to = changes.WholeWrites(), 0

    def parts(self, *, through: int) -> Iterator[list[Shown]]:
        stored = journal.entries(self._execution.id, after=self.after, through=through)
        while part := self._part(stored):
            yield part

    def next_part(self) -> list[Shown]:
        return next(self.parts(through=journal.MAX_SEQ), [])

    def _part(self, stored: Iterator[journal.Stored]) -> list[Shown]:
        part, size = [], 0
        for entry in islice(stored, journal.PAGE_SIZE):
            data = jsonvalues.parse(entry.data)
            shown = {"event": entry.event, "data": data, "seq": entry.seq, "at": entry.at.isoformat()}
            size, has_changes = size + len(entry.data), data.pop("changes", None)
            if self._is_brief and (has_changes or len(entry.data) > BRIEF_BYTES):
                shown["left_out"] = [key for key in _BULKY_KEYS.get(entry.event, ()) if key in data]
                shown["data"] = {key: value for key, value in data.items() if key not in shown["left_out"]}
            elif has_changes:
                data["writes"] = self._whole_writes(entry)
                size += jsonvalues.size(data["writes"])
            part.append(shown)
            self.after = entry.seq
            if size >= PART_BYTES:
                break
        self._withhold(part)
        return part

    def _whole_writes(self, entry: journal.Stored) -> dict[str, Any]:
        """Return the writes of an event that stores changes. Only such an event makes the reader follow the state."""
        last, names = None, changes.WRITING_EVENTS
        for event in journal.read(self._execution.id, after=self._followed_to, through=entry.seq, names=names):
            last = self._writes.of(event)
        self._followed_to = entry.seq
        return last.writes if isinstance(last, events.StepEnded) else {}

    def _withhold(self, found: list[Shown]) -> None:
        actor, row = self._actor, self._execution
        of_calls = [event for event in found if "key" in event["data"] or event["event"] == events.RequestShown.name]
        if found and access.withheld(actor, [row]):
            _redact(found)
        elif of_calls and access.withheld(actor, [row], calls=True):
            _redact(of_calls)
        answers = {UUID(event["data"]["wait_id"]): event for event in found if event["event"] == "input_received"}
        if answers:  # an answer to an agent may quote the question, which has a provenance of its own
            is_own = actor.is_user(row.started_by_id)
            asked = [visibility.Contents(subject_id=wait_id, is_granted=is_own) for wait_id in answers]
            _redact([answers[wait_id] for wait_id in visibility.withheld(actor, asked)])


def _redact(found: list[Shown]) -> None:
    """Leave only the public keys of these events. A call's key may hold data, so a digest stands in for it."""
    for event in found:
        data = event["data"]
        event["data"] = {key: value for key, value in data.items() if key in _PUBLIC_KEYS}
        event.pop("left_out", None)
        if data.get("about", {}).get("hidden"):
            event["data"]["about"] = {"hidden": True}
        if "key" in data:
            event["data"]["key"] = salted_hmac("qadra.calls", data["key"], algorithm="sha256").hexdigest()[:16]
