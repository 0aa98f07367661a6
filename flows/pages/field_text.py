"""A field's value as text: what its box shows, how that is read back, and how an answer reads to a person."""

import json
import re
from typing import Any

from flows.graph.fields import Field, columns_of, is_read_by_line
from qadra.core import jsonvalues

_JSON_LIST = re.compile(r'\[\s*["{].*|\[.*\]', re.DOTALL)
_LONG_LINE = 80


def label_of(field: Field) -> str:
    return field.label or field.name[:1].upper() + field.name[1:].replace("_", " ")


def is_one_line(field: Field) -> bool:
    """Return whether a field gets a box of one line, where Enter sends the form."""
    default = field.default if isinstance(field.default, str) else ""
    return field.type == "string" and not field.multiline and "\n" not in default and len(default) <= _LONG_LINE


def editable(field: Field, value: Any) -> str:
    """Return a value as text to edit. A list is shown as lines only if reading them back gives the same list."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and is_read_by_line(field):
        return "\n".join(item if isinstance(item, str) else jsonvalues.dumps(item) for item in value)
    if isinstance(value, list) and all(isinstance(item, str) and _is_a_line(item) for item in value):
        return "\n".join(value)
    return json.dumps(value, ensure_ascii=False, indent=2)


def read(field: Field, typed: str) -> Any:
    """Return what was typed in a field's box, for `Field.convert`. Raise `Invalid` for JSON that is not valid."""
    text = typed.replace("\r\n", "\n")
    if field.type == "string":
        # Without JavaScript, and on a phone, Enter leaves a line break after a single line.
        line = text.rstrip("\n")
        return line if is_one_line(field) and "\n" not in line else text
    text = text.strip()
    if field.type == "array" and not columns_of(field) and not _JSON_LIST.fullmatch(text):
        return text if is_read_by_line(field) else [line.strip() for line in text.split("\n") if line.strip()]
    return jsonvalues.loads(text) if field.type in ("array", "object") else text


def readable(value: Any, field: Field | None = None) -> str:
    """Return a value as a person reads it. A list has a line for each item."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if value is None or isinstance(value, str):
        return value or ""
    if field and isinstance(value, list):
        return "\n".join(readable(item, field if isinstance(item, dict) else None) for item in value)
    if field and isinstance(value, dict):
        if field.takes_files:
            return str(value.get("name", "A file"))
        if cells := [
            (column, value[column.name]) for column in columns_of(field) if value.get(column.name) is not None
        ]:
            return " · ".join(f"{label_of(column)}: {readable(cell)}" for column, cell in cells)
    return jsonvalues.dumps(value, spaced=True)


def _is_a_line(item: str) -> bool:
    return item.splitlines() == [item.strip()] and not item.startswith("[")
