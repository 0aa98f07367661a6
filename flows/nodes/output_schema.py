"""The `output_schema` of a model node. It is read as draft 2020-12, and all of its patterns must run in linear time."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from flows.graph.keys import widget
from qadra.llm import replies


def _checked(schema: dict[str, Any]) -> dict[str, Any]:
    from qadra.core import json_schema  # jsonschema is slow to import

    if error := json_schema.schema_error(_without_draft(schema)):
        raise ValueError(f"not a JSON Schema: at {error.json_path}, {error.message}")
    for keyword, value in _pairs(schema):
        if keyword == "patternProperties":
            raise ValueError("patternProperties is not supported")
        if keyword in ("$ref", "$dynamicRef") and isinstance(value, str) and not value.startswith("#"):
            raise ValueError(f'a {keyword} must point within the schema, and "{value}" does not')
        if keyword == "pattern" and isinstance(value, str) and not json_schema.linear_matcher(value):
            raise ValueError(f"the pattern {value!r} is not supported: it cannot look around or refer back")
    return schema


OutputSchema = Annotated[dict[str, Any], AfterValidator(_checked), widget("schema")]


class NothingFits(Exception):
    """No JSON value in a reply fits the schema."""

    def __init__(self, mismatch: str | None) -> None:
        super().__init__(mismatch)
        self.mismatch = mismatch
        """Why the reply's first value does not fit, or None if the reply holds no JSON."""


def first_fitting(reply: str, schema: dict[str, Any]) -> Any:
    """Return the first JSON value in a model's reply that fits the schema, or raise `NothingFits`."""
    first_mismatch = None
    for value in replies.json_values(reply):
        if (mismatch := _mismatch(value, schema)) is None:
            return value
        first_mismatch = first_mismatch or mismatch
    raise NothingFits(first_mismatch)


def _mismatch(value: Any, schema: dict[str, Any]) -> str | None:
    """Return why the value does not fit the schema, or None if it does."""
    from qadra.core import json_schema

    try:
        error = json_schema.value_error(value, _without_draft(schema))
    except json_schema.BrokenReference:
        return "a $ref in the schema leads nowhere, or only to itself"
    return f"at {error.json_path}, {error.message[:300]}" if error else None


def _without_draft(schema: dict[str, Any]) -> dict[str, Any]:
    return {keyword: part for keyword, part in schema.items() if keyword != "$schema"}


def _pairs(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _pairs(inner)
