"""The control for a list of objects, or for one object, whose fields are described.

Each cell is posted as text under its column's name. Django takes only 1,000 values in a request, so `fields.js` posts
a list's rows as one JSON value instead, and a long table is a box of JSON for a browser without JavaScript.
"""

import json
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from flows.graph.field_values import PartErrors, Place
from flows.graph.fields import MAX_CELLS, Field, columns_of
from flows.pages import field_text
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

MAX_ROWS = 1000
"""A longer list is shown as JSON."""
MAX_POSTED_CELLS = 800
"""How many cells the tables of one form may post one by one."""
ROWS_PER_PRESS = 5
"""How many rows the button adds without JavaScript, where each press loads a page."""

Row = dict[str, str]


@dataclass
class Posted:
    rows: list[Row]
    unreadable: str = ""
    """JSON that is not a list of this table's rows."""
    is_unfinished: bool = False
    """Whether the form was sent only to add or remove rows."""


class TableInput(forms.Widget):
    def __init__(self, field: Field, max_posted_cells: int = MAX_POSTED_CELLS) -> None:
        super().__init__()
        self.field, self.max_posted_cells = field, max_posted_cells
        self.problems: dict[Place, str] = {}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Posted:
        if text := data.get(name, "").strip():
            try:
                return Posted(self.rows_in(text))
            except ValidationError:
                return Posted([], unreadable=text)
        names = [column.name for column in columns_of(self.field)]
        columns = [data.getlist(f"{name}.{each}") for each in names]
        rows = [dict(zip(names, cells, strict=True)) for cells in zip_longest(*columns, fillvalue="")]
        if f"add-{name}" in data:
            return Posted(rows + [{}] * ROWS_PER_PRESS, is_unfinished=True)
        if removed := data.get(f"remove-{name}"):
            return Posted([row for index, row in enumerate(rows) if str(index) != removed], is_unfinished=True)
        return Posted(rows)

    def rows_in(self, text: str) -> list[Row]:
        try:
            rows = jsonvalues.loads(text)
        except Invalid as error:
            raise ValidationError(f"This is {error.message.removeprefix('JSON is ')}.") from None
        rows = [rows] if self.field.type == "object" else rows
        names = {column.name for column in columns_of(self.field)}
        if not isinstance(rows, list) or not all(isinstance(row, dict) and row.keys() <= names for row in rows):
            raise ValidationError(f"This must be a list of objects whose keys are among: {', '.join(sorted(names))}.")
        if len(rows) * len(names) > MAX_CELLS:
            raise ValidationError(f"This has more than {MAX_CELLS:,} cells.")
        return as_rows(self.field, rows)

    def render(self, name: str, value: Posted, attrs: Any = None, renderer: Any = None) -> SafeString:
        columns, rows = [_Column(column) for column in columns_of(self.field)], value.rows or [{}]
        is_list = self.field.type == "array"
        is_drawn = len(rows) <= MAX_ROWS and not value.unreadable
        is_long = is_list and len(rows) * len(columns) > self.max_posted_cells

        def cells(index: int, row: Row) -> list[tuple[_Column, str, str]]:
            return [(each, row.get(each.name, ""), self.problems.get((index, each.name), "")) for each in columns]

        context = {
            "name": name,
            "id": (attrs or {}).get("id", name),
            "is_list": is_list,
            "is_long": is_long,
            "max_rows": MAX_ROWS,
            "columns": columns,
            "rows": [cells(index, row) for index, row in enumerate(rows)] if is_drawn else [],
            "json": value.unreadable or (_as_json(rows) if is_long or not is_drawn else ""),
        }
        return render_to_string("frame/table.html", context)


class TableField(forms.Field):
    """Rows that are left empty are dropped. Removing all the rows of a default gives an empty list."""

    is_table = True

    def __init__(self, field: Field, max_posted_cells: int, **kwargs: Any) -> None:
        default = field.default if field.type == "array" else [field.default or {}]
        initial = Posted(as_rows(field, default if isinstance(default, list) else []))
        super().__init__(initial=initial, widget=TableInput(field, max_posted_cells), **kwargs)
        self.field = field

    def clean(self, value: Posted) -> Any:
        if value.is_unfinished:
            raise ValidationError("The rows have changed. Your answer is not sent yet.")
        rows = self.widget.rows_in(value.unreadable) if value.unreadable else value.rows
        filled = {index: cells for index, row in enumerate(rows) if (cells := self._read(row))}
        is_list, indexes = self.field.type == "array", list(filled)
        if not filled and self.field.default is None and not self.required:
            return None
        if not filled and is_list and self.required:
            raise ValidationError("Fill in at least one row.")
        try:
            return self.field.convert(list(filled.values()) if is_list else filled.get(0, {}))
        except PartErrors as error:
            for place, problem in error.problems.items():
                row, name, *inner = (indexes[int(place[0])], *place[1:]) if is_list else (0, *place)
                cause = PartErrors({tuple(inner): problem}) if inner else problem
                self.widget.problems.setdefault((row, name), f"This {cause}.")
            is_drawn = len(rows) <= MAX_ROWS
            raise ValidationError("Correct the marked values." if is_drawn else f"This {error}.") from None
        except ValueError as error:
            raise ValidationError(f"This {error}.") from None

    def _read(self, row: Row) -> dict[str, Any]:
        cells = {}
        for column in columns_of(self.field):
            if (text := row.get(column.name, "")).strip():
                try:
                    cells[column.name] = field_text.read(column, text)
                except Invalid:
                    cells[column.name] = text  # which the conversion refuses, at its cell
        return cells


def as_rows(field: Field, objects: list[Any]) -> list[Row]:
    """Return objects as the text of their cells."""
    return [
        {column.name: field_text.editable(column, row.get(column.name)) for column in columns_of(field)}
        for row in objects
        if isinstance(row, dict)
    ]


def _as_json(rows: list[Row]) -> str:
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]"


class _Column:
    """What the template needs to draw a column."""

    def __init__(self, field: Field) -> None:
        self.name, self.type, self.label = field.name, field.type, field_text.label_of(field)
        self.description, self.required = field.description, field.required
        self.default = field_text.readable(field.default)
        self.is_one_line = field_text.is_one_line(field)
        self.is_number = field.type in ("number", "integer")
        options = field.options or ([True, False] if field.type == "boolean" else [])
        self.choices = {field_text.editable(field, each): field_text.readable(each) for each in options}
        if field.type == "array":
            self.choices = {}
