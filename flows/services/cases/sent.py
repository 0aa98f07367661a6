"""What a node would send: its options with their templates filled in. A case records this, to notice a change."""

import hashlib
import json
from collections.abc import Collection, Iterator
from difflib import unified_diff
from itertools import islice
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from flows.graph.spec import NodeSpec
from flows.graph.templates import Expression, Scope, Template
from qadra.core.errors import QadraError
from qadra.core.schemas import ResponseModel

MAX_LENGTH = 20_000
"""Of a longer value, a case keeps the beginning and a digest."""
KEPT_LENGTH = 2_000
MAX_DIFF_LINES = 40

Sent = dict[str, list[dict[str, Any]]]
"""For each node, the options of each attempt."""

_NOT_SENT = {*NodeSpec.model_fields, "errors_key"}
_ABSENT = object()


class Change(ResponseModel):
    node_id: str
    option: str
    recorded: str = Field(description="Empty if the option was not set.")
    current: str
    diff: str = Field(description="The lines that differ, each after `-` or `+`, among some that do not.")


def options(node: NodeSpec, scope: Scope, *, unfilled: Collection[str] = ()) -> dict[str, Any]:
    """Return a node's options, other than those at their defaults. Those named in `unfilled` stay as written."""
    found = {}
    for name, field in type(node).model_fields.items():
        if name in _NOT_SENT or name not in node.model_fields_set:
            continue
        option, value = field.alias or name, getattr(node, name)
        if field.is_required() or _filled(value, None) != _filled(field.get_default(call_default_factory=True), None):
            found[option] = _shortened(_filled(value, None if option in unfilled else scope))
    return found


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


def _filled(value: Any, scope: Scope | None) -> Any:
    if isinstance(value, Template):
        if scope is None:
            return value.source
        try:
            return value.evaluate(scope) if isinstance(value, Expression) else value.render(scope)  # type: ignore[attr-defined]
        except QadraError:  # it may read what only the running node has, such as a Map's `item`
            return value.source
    if isinstance(value, BaseModel):
        given = (name for name in type(value).model_fields if name in value.model_fields_set)
        return {name: _filled(getattr(value, name), scope) for name in given}
    if isinstance(value, dict):
        return {key: _filled(part, scope) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_filled(part, scope) for part in value]
    return to_jsonable_python(value, serialize_unknown=True)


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
