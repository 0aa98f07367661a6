"""What a node would send: its options with their templates filled in. A case records this, to notice a change."""

import hashlib
import json
from collections.abc import Collection, Iterator
from difflib import unified_diff
from itertools import islice
from typing import Any

from pydantic import Field

from flows.graph.filled import filled_options
from flows.graph.spec import NodeSpec
from flows.graph.templates import Scope
from qadra.core.schemas import ResponseModel

MAX_LENGTH = 20_000
"""Of a longer value, a case keeps the beginning and a digest."""
KEPT_LENGTH = 2_000
MAX_DIFF_LINES = 40

Sent = dict[str, list[dict[str, Any]]]
"""For each node, the options of each attempt."""

_ABSENT = object()


class Change(ResponseModel):
    node_id: str
    option: str
    recorded: str = Field(description="Empty if the option was not set.")
    current: str
    diff: str = Field(description="The lines that differ, each after `-` or `+`, among some that do not.")


def options(node: NodeSpec, scope: Scope, *, unfilled: Collection[str] = ()) -> dict[str, Any]:
    return {name: _shortened(value) for name, value in filled_options(node, scope, unfilled=unfilled).items()}


def changes(recorded: Sent, current: Sent) -> Iterator[Change]:
    """Yield the first change of each option of each node. The items of a Map count as one node."""
    seen = set()
    for name, attempts in current.items():
        node = "/".join(part.partition("[")[0] for part in name.split("/"))
        for option, before, after in _differing(recorded.get(name, []), attempts):
            if (node, option) not in seen:
                seen.add((node, option))
                old, new = _as_text(before, beside=after), _as_text(after, beside=before)
                yield Change(node_id=name, option=option, recorded=old, current=new, diff=_diff(old, new))


def varying(one: Sent, other: Sent) -> dict[str, list[str]]:
    """Return the options of each node that differ between two replays."""
    found = {name: {option for option, _, _ in _differing(one[name], other.get(name, []))} for name in one}
    return {name: sorted(names) for name, names in found.items() if names}


def _differing(recorded: list[dict[str, Any]], now: list[dict[str, Any]]) -> Iterator[tuple[str, Any, Any]]:
    for before, after in zip(recorded, now, strict=False):  # a step more or fewer is a difference of the path
        for option in {**before, **after}:
            old, new = before.get(option, _ABSENT), after.get(option, _ABSENT)
            if old is _ABSENT or new is _ABSENT or _canonical(old) != _canonical(new):
                yield option, old, new


def _canonical(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else _canonical(value)
    if len(text) <= MAX_LENGTH:
        return value
    return f"{text[:KEPT_LENGTH]}\n… {len(text):,} characters, SHA-256 {hashlib.sha256(text.encode()).hexdigest()}"


def _as_text(value: Any, *, beside: Any) -> str:
    if value is _ABSENT:
        return ""
    if isinstance(value, str) and (beside is _ABSENT or isinstance(beside, str)):
        return value
    return json.dumps(value, ensure_ascii=False, indent=2)


def _diff(old: str, new: str) -> str:
    lines = unified_diff(old.split("\n") if old else [], new.split("\n") if new else [], n=1, lineterm="")
    shown = ["…" if line.startswith("@@") else line for line in islice(lines, 3, 3 + MAX_DIFF_LINES + 1)]
    return "\n".join(shown[:MAX_DIFF_LINES] + ["…"] * (len(shown) > MAX_DIFF_LINES))
