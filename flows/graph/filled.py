"""A node's options with their templates filled in."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from flows.graph.spec import NodeSpec
from flows.graph.templates import Expression, Scope, Template
from qadra.core.errors import QadraError

_NOT_SENT = {*NodeSpec.model_fields, "errors_key"}


def filled_options(node: NodeSpec, scope: Scope, *, unfilled: Collection[str] = ()) -> dict[str, Any]:
    """Return a node's options, other than those at their defaults. Those named in `unfilled` stay as written."""
    found = {}
    for name, field in type(node).model_fields.items():
        if name in _NOT_SENT or name not in node.model_fields_set:
            continue
        option, value = field.alias or name, getattr(node, name)
        if field.is_required() or _filled(value, None) != _filled(field.get_default(call_default_factory=True), None):
            found[option] = _filled(value, None if option in unfilled else scope)
    return found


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
