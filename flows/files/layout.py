"""Finding the table in a grid: its header, below any title, and its rows, above any totals."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from flows.files import dates, numbers
from flows.files.grids import Cell, Grid, Row
from flows.files.text import UnreadableFile

SAMPLED_ROWS = 100
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totaal|totale|somme|suma):?", re.IGNORECASE)
_SET_HEADER_ROW = 'set "header_row" to the number of the row that names the columns'


@dataclass(kw_only=True)
class Layout:
    names: dict[int, str]
    """The name of each column, by its index in a row."""
    rows: list[Row]


def find(grid: Grid, header_row: int | None) -> Layout:
    if not grid.rows:
        raise UnreadableFile("it is empty")
    place = _place_of(grid.rows, header_row) if header_row else _find_header(grid.rows)
    header, rows = grid.rows[place], grid.rows[place + 1 :]
    if not header_row:
        _require_one_header(header, rows)
        if place:
            grid.notes.append(f"the header is row {header.number}, and what is above it is left out")
    if grid.separator:
        _require_aligned(header, rows, grid.separator)
    width = max(len(row.cells) for row in (header, *rows))
    for row in (header, *rows):
        row.cells.extend([None] * (width - len(row.cells)))
    _fill_merged(grid, rows)
    return Layout(names=_names(header, rows), rows=rows)


def is_totals(rows: list[list[Cell]]) -> bool:
    """Return whether the last of these typed rows only adds up the others."""
    if len(rows) < 2:
        return False
    *above, last = rows
    labels = [cell for cell in last if isinstance(cell, str)]
    sums = {index: cell for index, cell in enumerate(last) if isinstance(cell, int | float)}
    if not (sums and len(labels) == 1 and _TOTAL.fullmatch(labels[0])):
        return False
    added = {index: sum(cell for row in above if isinstance(cell := row[index], int | float)) for index in sums}
    return any(math.isclose(added[index], total, abs_tol=0.01) for index, total in sums.items())


def _place_of(rows: list[Row], number: int) -> int:
    for place, row in enumerate(rows):
        if row.number == number:
            return place
    raise UnreadableFile(f'"header_row" is {number}, and that row is empty')


def _find_header(rows: list[Row]) -> int:
    """Return the place of the first row that is no title: one or two cells, with a wider table below them."""
    for place, row in enumerate(rows[:SAMPLED_ROWS]):
        used, below = _used(row), rows[place + 1 : place + SAMPLED_ROWS]
        usual = Counter(index for each in below for index in _used(each))
        wide = sorted(index for index, count in usual.items() if 2 * count > len(below))
        is_heading = len(used) <= 2 and len(wide) > len(used) and used[-1] - used[0] < len(used) and used[0] <= wide[0]
        if is_heading and len(used) == 2:  # which may as well be the header of rows that have too many values
            is_heading = below[0].number > row.number + 1 or any(map(_valued, below))
        is_apart = below and below[0].number > row.number + 1 and _is_header_of(below[0], below[1:])
        if not (is_heading or (is_apart and len(_used(below[0])) > len(used))):
            return place
    raise UnreadableFile(f"none of its first {SAMPLED_ROWS} rows is a header; {_SET_HEADER_ROW}")


def _is_header_of(row: Row, below: list[Row]) -> bool:
    return not _valued(row) and any(map(_valued, below[:SAMPLED_ROWS]))


def _require_one_header(header: Row, rows: list[Row]) -> None:
    if values := [cell for index in _valued(header) if not _is_year(cell := header.cells[index])]:
        found = f'row {header.number} has "{values[0]}", which does not look like the name of a column'
        raise UnreadableFile(f"{found}; add a header, or {_SET_HEADER_ROW}")
    if not (rows and _is_header_of(rows[0], rows[1:])):
        return
    valued = {index for row in rows[1:SAMPLED_ROWS] for index in _valued(row)}
    second = set(_used(rows[0]))
    named = set(_used(header))
    has_subheadings, has_units = second >= valued and second - named - {0}, second <= valued and named - valued
    if has_subheadings or has_units:
        found = f"rows {header.number} and {rows[0].number} both look like headings"
        raise UnreadableFile(f"{found}; make them one row, or {_SET_HEADER_ROW}")


def _require_aligned(header: Row, rows: list[Row], separator: str) -> None:
    width = len(header.cells)
    for row in rows:
        if len(row.cells) > width and _used(row)[-1] >= width:
            found = f"row {row.number} has {_used(row)[-1] + 1} values, and the header has {width}"
            raise UnreadableFile(f"{found}; a value that holds {separator!r} needs quotation marks")
        if len(row.cells) == 1 < width:
            raise UnreadableFile(f'row {row.number} has only "{str(row.cells[0])[:60]}", and the header has {width}')


def _fill_merged(grid: Grid, rows: list[Row]) -> None:
    """Give each row the value of a cell that is merged across several rows."""
    cells = {row.number - 1: row.cells for row in rows}
    for (top, left), (bottom, _) in grid.merged:
        if top in cells and left < len(cells[top]):
            for index in range(top + 1, min(bottom + 1, rows[-1].number)):
                if index in cells:
                    cells[index][left] = cells[top][left]


def _names(header: Row, rows: list[Row]) -> dict[int, str]:
    names = {}
    for index, cell in enumerate(header.cells):
        if cell is not None:
            names[index] = " ".join(str(cell).split())
        elif any(row.cells[index] is not None for row in rows):
            names[index] = f"column_{index + 1}"
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise UnreadableFile(f'row {header.number} has {count} columns named "{name}"; give each its own name')
    return names


def _used(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row.cells) if cell is not None]


def _valued(row: Row) -> list[int]:
    """Return the indexes of the cells that hold a number or a date."""
    filled = ((index, row.cells[index]) for index in _used(row))
    return [i for i, cell in filled if not isinstance(cell, str) or numbers.readings(cell) or dates.readings(cell)]


def _is_year(cell: Cell) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", str(cell)))
