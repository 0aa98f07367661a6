"""Fields as JSON Schema, for a model or a program that is to fill them in."""

from collections.abc import Sequence
from typing import Any

from flows.graph.fields import Field, columns_of
from qadra.core.file_references import MAX_FILES


def input_schema(fields: Sequence[Field]) -> dict[str, Any]:
    """Return the schema of an object that holds these fields."""
    return {
        "type": "object",
        "properties": {field.name: _property(field) for field in fields},
        "required": [field.name for field in fields if field.required],
    }


def strict_type(field: Field) -> dict[str, Any]:
    """Return a field's type for a model's structured output, where every key is required and null stands for none."""
    properties = {
        column.name: {"anyOf": [strict_type(column), {"type": "null"}], **_description(column)}
        for column in columns_of(field)
    }
    row = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return _type(field, row)


def _property(field: Field) -> dict[str, Any]:
    if field.type == "file":
        return {"type": "string", "description": f"The id of an uploaded file. {field.description or ''}".strip()}
    if field.type == "files":
        described = f"The ids of uploaded files. {field.description or ''}".strip()
        counts = {"minItems": int(bool(field.required)), "maxItems": MAX_FILES}
        return {"type": "array", "items": {"type": "string"}, **counts, "description": described}
    default = {} if field.default is None else {"default": field.default}
    return _type(field, input_schema(columns_of(field))) | _description(field) | default


def _type(field: Field, row: dict[str, Any]) -> dict[str, Any]:
    if columns_of(field):
        return {"type": "array", "items": row} if field.type == "array" else row
    options: dict[str, Any] = {"enum": field.options} if field.options else {}
    if field.type != "array":
        return {"type": field.type, **options}
    return {"type": "array", "items": options or ({"type": field.items.type} if field.items else {})}


def _description(field: Field) -> dict[str, str]:
    description = field.description or field.label
    return {"description": description} if description else {}
