"""The recorded calls of one visit to a node: a pure fold over that node's events."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from flows.engine import events
from flows.engine.events import Event

OUTCOME_UNKNOWN = "outcome_unknown"

EVENT_NAMES = (
    *("node_started", "node_failed", "node_waiting", "input_received", "wait_expired"),
    *("child_started", "child_finished", "call_started", "call_completed", "call_failed"),
)
"""The events that the fold reads."""


@dataclass
class RecordedCall:
    started: events.CallStarted
    places: list[int]
    """The place of each of the call's events among those that were folded."""
    wait: events.NodeWaiting | None = None
    child: events.ChildStarted | None = None
    ended: events.CallEnded | None = None

    @property
    def is_waiting(self) -> bool:
        return self.wait is not None and self.ended is None

    @property
    def may_have_happened(self) -> bool:
        """Whether this risky call was interrupted, so that nothing says if its action was taken."""
        is_unknown = isinstance(self.ended, events.CallFailed) and self.ended.code == OUTCOME_UNKNOWN
        return self.started.risky and (is_unknown or not (self.ended or self.wait))


@dataclass
class CallHistory:
    """The calls whose events still count, by key and in the order in which they started."""

    calls: dict[str, RecordedCall] = field(default_factory=dict)
    elapsed: float = 0
    """The seconds that the latest attempt has worked."""
    _count: int = 0

    @classmethod
    def of(cls, visit_events: Iterable[Event]) -> "CallHistory":
        history = cls()
        for event in visit_events:
            history.apply(event)
        return history

    def apply(self, event: Event) -> None:
        place, self._count = self._count, self._count + 1
        if isinstance(event, events.CallStarted):
            if (earlier := self.calls.pop(event.key, None)) and earlier.ended:
                self._forget_after(earlier)
            self.calls[event.key] = RecordedCall(event, [place])
        elif isinstance(event, events.NodeFailed):
            self._forget_failed(event.failed_calls)
        elif call := self._call_of(event):
            call.places.append(place)
            if isinstance(event, events.NodeWaiting):
                call.wait = event
            elif isinstance(event, events.ChildStarted):
                call.child = event
            elif isinstance(event, events.CallEnded):
                call.ended, self.elapsed = event, max(self.elapsed, event.elapsed)

    def _call_of(self, event: Event) -> RecordedCall | None:
        if isinstance(event, events.WaitSettled):
            waiting = (call for call in reversed(self.calls.values()) if call.wait)
            return next((call for call in waiting if call.wait and call.wait.wait_id == event.wait_id), None)
        return self.calls.get(getattr(event, "key", None) or "")

    def _forget_after(self, changed: RecordedCall) -> None:
        """Forget the calls from before an edit that followed one whose request has changed, and may rest on it."""
        self.calls = {
            key: call
            for key, call in self.calls.items()
            if not (call.started.before_edit and call.places[0] > changed.places[-1])
        }

    def _forget_failed(self, keys: list[str]) -> None:
        """Forget the calls that failed an attempt, those that they depend on, and those that waited.

        A risky call that may have happened stays, unless it depends on a call, such as a sign-off, that is made first.
        """
        again = list(keys)
        while again:
            call = self.calls.get(again.pop())
            if call and (call.started.depends_on or not call.may_have_happened):
                del self.calls[call.started.key]
                again += call.started.depends_on
        self.calls = {key: call for key, call in self.calls.items() if not call.is_waiting}
        self.elapsed = 0
