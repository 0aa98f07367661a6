"""Storing a write as a change to the value that it replaces, so that a growing value costs only what it gains.

A change is a JSON object. For a list or a text it has the count to `keep` from the start, and what to put `before` and
`after` that. For an object it has the keys to `set`, and the `changes` to others. This is a stored format.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pydantic_core import to_json

from flows.engine import events
from flows.engine.events import Event
from qadra.core import jsonvalues

E = TypeVar("E", bound=events.StepEnded)
Change = dict[str, Any]

LEAST_SIZE = 1_000
"""A value with fewer items and characters is written whole."""

WRITING_EVENTS = ("flow_started", "flow_derived", "node_completed", "node_failed")


def shortened(event: E, state: Mapping[str, Any]) -> E:
    """Return an event with its writes as changes to `state`, where they keep much. Null holds their place."""
    if not (found := _of_keys(state, event.writes)):
        return event
    return replace(event, writes=event.writes | dict.fromkeys(found), changes=found)


def writes_of(event: events.StepEnded, state: Mapping[str, Any]) -> dict[str, Any]:
    """Return an event's writes as whole values, given the state before it."""
    return event.writes | {key: _applied(change, state[key]) for key, change in event.changes.items()}


class WholeWrites:
    """Follows a journal's state from its first event, to give each event's writes whole."""

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}

    def of(self, event: Event) -> Event:
        if isinstance(event, events.FlowStarted):
            self.state = dict(event.input)
        elif isinstance(event, events.StepEnded) and event.changes:
            event = replace(event, writes=writes_of(event, self.state), changes={})
        if isinstance(event, events.StepEnded | events.FlowDerived):
            self.state.update(event.writes)
            for key in event.unset:
                self.state.pop(key, None)
        return event


def made_whole(journal: Iterable[Event]) -> Iterator[Event]:
    return map(WholeWrites().of, journal)


def _of_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Change]:
    large = (key for key in new if key in old and jsonvalues.exceeds(old[key], LEAST_SIZE))
    return {key: change for key in large if (change := _between(old[key], new[key])) is not None}


def _between(old: Any, new: Any) -> Change | None:
    """Return the change that makes `new` of `old`, or None if it would keep little."""
    if isinstance(old, dict) and isinstance(new, dict):
        if list(new)[: len(old)] != list(old):
            return None
        inner = _of_keys(old, new)
        rest = {key: value for key, value in new.items() if key not in inner}
        rest = {key: value for key, value in rest.items() if not (key in old and _is_same(old[key], value))}
        return {"set": rest, "changes": inner} if len(rest) < len(new) else None
    if not (isinstance(old, str | list) and type(new) is type(old)):
        return None
    count = len(old)
    if _is_same(old, new[:count]):
        return {"keep": count, "after": new[count:]}
    if _is_same(old, new[-count:]):
        return {"keep": count, "before": new[:-count]}
    if isinstance(old, list):
        count = next((i for i, pair in enumerate(zip(old, new, strict=False)) if not _is_same(*pair)), len(new))
    else:
        count = count * 3 // 4 if new[: count * 3 // 4] == old[: count * 3 // 4] else 0
    return {"keep": count, "after": new[count:]} if count > len(new) // 2 else None


def _is_same(old: Any, new: Any) -> bool:
    """Python takes 1, 1.0 and true for equal, and objects whose keys are in different orders."""
    return old == new and (isinstance(old, str) or to_json(old) == to_json(new))


def _applied(change: Change, old: Any) -> Any:
    if isinstance(old, dict):
        return old | change["set"] | {key: _applied(inner, old[key]) for key, inner in change["changes"].items()}
    return change.get("before", old[:0]) + old[: change["keep"]] + change.get("after", old[:0])
