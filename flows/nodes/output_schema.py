"""The `output_schema` of a model node. It is read as draft 2020-12, and all of its patterns must run in linear time."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from flows.graph.keys import widget
from qadra.core import computing, jsonvalues
from qadra.llm import replies


def _checked(schema: dict[str, Any]) -> dict[str, Any]:
    from qadra.core import json_schema  # jsonschema is slow to import

    if error := json_schema.schema_error(_without_draft(schema)):
        raise ValueError(f"not a JSON Schema: at {error.json_path}, {error.message}")
    try:
        with json_schema.limited(jsonvalues.size(schema)):
            for keyword, value in _pairs(schema):
                _require_supported(keyword, value, json_schema.is_linear)
    except json_schema.Uncheckable as uncheckable:
        raise ValueError(uncheckable.message) from None
    return schema


def _require_supported(keyword: str, value: Any, is_linear: Callable[[str], bool]) -> None:
    if keyword == "patternProperties":
        raise ValueError("patternProperties is not supported")
    if keyword in ("$ref", "$dynamicRef") and isinstance(value, str) and not value.startswith("#"):
        raise ValueError(f'a {keyword} must point within the schema, and "{value}" does not')
    if keyword == "pattern" and isinstance(value, str) and not is_linear(value):
        raise ValueError(f"the pattern {value!r} is not supported: it cannot look around or refer back")


OutputSchema = Annotated[dict[str, Any], AfterValidator(_checked), widget("schema")]


class NothingFits(Exception):
    """No JSON value in a reply fits the schema."""

    def __init__(self, mismatch: str | None) -> None:
        super().__init__(mismatch)
        self.mismatch = mismatch
        """Why the reply's first value does not fit, or None if the reply holds no JSON."""


async def first_fitting(reply: str, schema: dict[str, Any]) -> Any:
    """Return the first JSON value in a model's reply that fits the schema. Raise `NothingFits` or `Uncheckable`."""
    return await computing.off_loop(_first_fitting, reply, _without_draft(schema))


def _first_fitting(reply: str, schema: dict[str, Any]) -> Any:
    from qadra.core import json_schema

    first_mismatch = None
    with json_schema.limited(len(reply)):
        for value in replies.json_values(reply):
            if (error := json_schema.value_error(value, schema)) is None:
                return value
            first_mismatch = first_mismatch or f"at {error.json_path}, {error.message[:300]}"
    raise NothingFits(first_mismatch)


def _without_draft(schema: dict[str, Any]) -> dict[str, Any]:
    return {keyword: part for keyword, part in schema.items() if keyword != "$schema"}


def _pairs(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _pairs(inner)
