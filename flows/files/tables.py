"""Reading a CSV file or a spreadsheet as rows of named, typed values."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from flows.files import grids, layout
from flows.files.columns import Column, ColumnType, convention_of
from flows.files.dates import DateOrder
from flows.files.numbers import DecimalMark
from flows.files.text import UnreadableFile
from qadra.core import jsonvalues
from qadra.core.errors import did_you_mean

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    sheet: str | None
    encoding: str
    header_row: int | None
    types: Mapping[str, ColumnType]
    decimal: DecimalMark | None
    date_order: DateOrder | None
    max_bytes: int


def read(name: str, content: bytes, options: TableOptions) -> dict[str, Any]:
    """Return the table's `columns` and `rows`, and `notes` on whatever was left out or left as text."""
    grid = _grid(name, content, options)
    found = layout.find(grid, options.header_row)
    names, row_numbers = list(found.names.values()), [row.number for row in found.rows]
    for unknown in options.types.keys() - names:
        raise UnreadableFile(f'"types" names the column "{unknown}", which it lacks{did_you_mean(unknown, names)}')
    columns = [
        Column(
            name=column,
            cells=[row.cells[index] for row in found.rows],
            row_numbers=row_numbers,
            declared=options.types.get(column),
            is_typed=not grid.separator,
            first_day=grid.first_day,
        )
        for index, column in found.names.items()
    ]
    rows = list(zip(*_typed(columns, grid, options), strict=True))
    objects = [dict(zip(names, cells, strict=True)) for cells in rows]
    if len(rows) * len("".join(names)) > options.max_bytes or jsonvalues.size(objects) > options.max_bytes:
        limit = f"{options.max_bytes:,} bytes of state (safety rail QADRA_MAX_STATE_BYTES)"
        raise UnreadableFile(f"its {len(rows):,} rows take more than the limit of {limit}; split it")
    return {"columns": names, "rows": objects, "notes": [*grid.notes, *(note for c in columns for note in c.notes)]}


def _grid(name: str, content: bytes, options: TableOptions) -> grids.Grid:
    suffix = PurePath(name).suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return grids.from_workbook(content, options.sheet)
    if suffix in TEXT_SUFFIXES:
        return grids.from_text(content, options.encoding)
    raise UnreadableFile(f"a table's name must end in one of {', '.join(TEXT_SUFFIXES + WORKBOOK_SUFFIXES)}")


def _typed(columns: list[Column], grid: grids.Grid, options: TableOptions) -> list[list[grids.Cell]]:
    given = {"number": options.decimal, "date": options.date_order}
    assumed = {"number": convention_of(columns, "number"), "date": convention_of(columns, "date")}
    if not assumed["number"] and grid.separator == ",":
        # A program that separates with commas means a point by 1.234. "1,234" could mean either.
        has_commas = any("," in str(cell) for column in columns if column.type == "number" for cell in column.cells)
        assumed["number"] = None if has_commas else "point"
    return [column.values(given=given.get(column.type), assumed=assumed.get(column.type)) for column in columns]
