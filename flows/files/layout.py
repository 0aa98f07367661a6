"""Finding the table in a grid: its header, below any title, and its rows, without any totals."""

import re
from collections import Counter
from dataclasses import dataclass

from flows.files import dates, numbers, totals
from flows.files.grids import Cell, Grid, Row
from flows.files.text import UnreadableFile

SAMPLED_ROWS = 100
PREAMBLE_ROWS = 10
_NO_NAME = re.compile(
    r"\W+|#.+[!?A]|(?:.*[\s$€£<>~])?\d.*|n[./]?[ad]\.?|k\. ?a\.|nan|-?inf\w*|null|nil|none|tb[acd]|x+|unknown|missing"
    r"|pending|free|void|error|cancell?ed|never|(?:not|no|see|on) .+",
    re.IGNORECASE,
)
"""What people write in place of a number or a date."""
_SET_HEADER_ROW = 'set "header_row" to the number of the row that names the columns'


@dataclass(kw_only=True)
class Layout:
    names: dict[int, str]
    """The name of each column, by its index in a row."""
    rows: list[Row]


def find(grid: Grid, header_row: int | None) -> Layout:
    if not grid.rows:
        raise UnreadableFile("it is empty")
    place = _place_of(grid.rows, header_row) if header_row else find_header(grid.rows)
    header, rows = grid.rows[place], grid.rows[place + 1 :]
    if not header_row:
        _require_one_header(header, rows)
        if rows and _named_values(rows[0], rows[1:]):
            grid.notes.append(
                f'row {rows[0].number} has only words; if it is the header, set "header_row" to {rows[0].number}'
            )
        if place:
            grid.notes.append(f"the header is row {header.number}, and what is above it is left out")
    if grid.separator:
        _require_aligned(header, rows, grid.separator)
    width = max(len(row.cells) for row in (header, *rows))
    for row in (header, *rows):
        row.cells.extend([None] * (width - len(row.cells)))
    _fill_merged(grid, rows)
    records = [row for row in rows if width == 1 or row.cells != header.cells]
    if len(records) < len(rows):
        grid.notes.append("the header is repeated further down, and those rows are left out")
    return Layout(names=_names(header, records), rows=totals.without(records, grid.notes))


def _place_of(rows: list[Row], number: int) -> int:
    for place, row in enumerate(rows):
        if row.number == number:
            return place
    raise UnreadableFile(f'"header_row" is {number}, and that row is empty')


def find_header(rows: list[Row]) -> int:
    """Return the place of the first row that is no title: one or two cells, with a wider table below them."""
    for place, row in enumerate(rows[:SAMPLED_ROWS]):
        used, below = _used(row), rows[place + 1 : place + SAMPLED_ROWS]
        usual = Counter(index for each in below for index in _used(each))
        wide = sorted(index for index, count in usual.items() if 2 * count > len(below))
        is_heading = len(used) <= 2 and len(wide) > len(used) and used[-1] - used[0] < len(used) and used[0] <= wide[0]
        if is_heading and len(used) == 2:  # which may as well be the header of rows that have too many values
            is_heading = below[0].number > row.number + 1 or any(map(_valued, below))
        is_heading = is_heading or (used == [0] and (_is_comment(row) or _names_every_column(row, below)))
        above, rest = _split_at_gap([row, *below])
        is_apart = rest and _is_header_of(rest[0], rest[1:])
        is_heading = is_heading or _is_wide_title(row, below)
        if not (is_heading or (is_apart and all(len(_used(each)) < len(_used(rest[0])) for each in above))):
            return place
    raise UnreadableFile(f"none of its first {SAMPLED_ROWS} rows is a header; {_SET_HEADER_ROW}")


def _is_wide_title(row: Row, below: list[Row]) -> bool:
    """Return whether a row is a title, though as wide as the table: it could name no columns, or it stands apart."""
    if len(below) > 1 and len(_used(row)) > 2 and len(set(row.cells) - {None}) == 1 and not _valued(row):
        return True  # as a cell that was merged across the table is exported
    if not (named := _named_values(below[0], below[1:]) if below else None):
        return False
    if values := {index for index in _valued(row) if not _is_year(row.cells[index])}:
        return not named <= values  # or it is a row like those below
    # One word among numbers is as likely a remark in the first row, and some files have every other line empty.
    return len(named) > 1 and below[0].number > row.number + 1 and below[1].number == below[0].number + 1


def _named_values(row: Row, below: list[Row]) -> set[int]:
    """Return the columns of numbers or dates, if a full row has a name above each, and no word for a missing one."""
    sample, used = below[:SAMPLED_ROWS], set(_used(row))
    counts = Counter(index for each in sample for index in _valued(each))
    valued = {index for index, count in counts.items() if 2 * count > len(sample)}
    if not valued or _valued(row) or not all(used.issuperset(_used(each)) for each in sample):
        return set()
    if len(set(row.cells) - {None}) < len(used):
        return set()
    recurs = any(each.cells[index] == row.cells[index] for each in sample for index in _used(each))
    return set() if recurs or any(_NO_NAME.fullmatch(str(row.cells[index])) for index in valued) else valued


def _is_comment(row: Row) -> bool:
    return bool(re.match(r"# .+: ", str(row.cells[0])))


def _split_at_gap(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Return the rows above and below the first empty one, if that is near the top."""
    for place, row in enumerate(rows[: PREAMBLE_ROWS + 1]):
        if row.number > rows[0].number + place:
            return rows[:place], rows[place:]
    return rows, []


def _names_every_column(row: Row, below: list[Row]) -> bool:
    """Return whether a row leaves half of the columns unnamed, and the next row would name them all."""
    if len(below) < 2 or _valued(below[0]):
        return False
    named, second = set(_used(row)), set(_used(below[0]))
    return len(second - named - {0}) >= len(named) and all(second.issuperset(_used(each)) for each in below)


def _is_header_of(row: Row, below: list[Row]) -> bool:
    return not _valued(row) and any(map(_valued, below[:SAMPLED_ROWS]))


def _require_one_header(header: Row, rows: list[Row]) -> None:
    if values := [cell for index in _valued(header) if not _is_year(cell := header.cells[index])]:
        found = f'row {header.number} has "{values[0]}", which does not look like the name of a column'
        raise UnreadableFile(f"{found}; add a header, or {_SET_HEADER_ROW}")
    if rival := _rival(header, rows[:SAMPLED_ROWS]):
        found = f"rows {header.number} and {rival.number} both look like headings"
        raise UnreadableFile(f"{found}; make them one row, or {_SET_HEADER_ROW}")


def _rival(header: Row, rows: list[Row]) -> Row | None:
    """Return a row that could be the header just as well, or a part of it."""
    named = set(_used(header))
    above, rest = _split_at_gap([header, *rows])
    # A table of one or two columns is no wider than a title or export details, which an empty row sets apart.
    is_narrow = len(named) <= 2 and len(rest) > 1 and rest[1].number == rest[0].number + 1
    is_as_wide = is_narrow and len(_used(rest[0])) >= len(named) and not _valued(rest[0])
    if is_as_wide and (len(above) == 1 or _is_header_of(rest[0], rest[1:])):
        return rest[0]
    if _names_every_column(header, rows):
        return rows[0]
    if not (rows and _is_header_of(rows[0], rows[1:])):
        return None
    valued, second = {index for row in rows[1:] for index in _valued(row)}, set(_used(rows[0]))
    has_subheadings, has_units = second >= valued and second - named - {0}, second <= valued and named - valued
    return rows[0] if has_subheadings or has_units else None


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
