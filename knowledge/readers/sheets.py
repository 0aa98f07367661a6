"""Finding the tables in a CSV file or on a spreadsheet's sheet, which mark neither their titles nor their headers."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from flows.files import grids, layout
from flows.files.text import UnreadableFile, decode
from knowledge.readers import markdown
from knowledge.readers.extracted import Parsed
from knowledge.readers.markdown import Cell, Row

Numbered = list[tuple[int, Row]]
"""The rows that are not empty, each with its number."""
_FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)
"""As a table is copied from a chat."""
_NO_VALUE = ("n/a", "na", "none", "null", "tbd", "unknown", "")


def parse(content: bytes, encoding: str) -> Parsed:
    text = decode(content, encoding)
    if fenced := _FENCED.fullmatch(text):
        text = f"\n{fenced[1]}"
    try:
        found = grids.from_text(text.encode(), "").rows
    except UnreadableFile as error:
        return Parsed(pages=[(None, text)], warnings=[f"it was read as text and not as a table: {error.message}"])
    rows: Numbered = [(row.number, [Cell(str(cell or "")) for cell in row.cells]) for row in found]
    parsed = Parsed(pages=[(None, _tables(rows))])
    for part in _parts(rows):
        (_, header), *body = part[_header_place(part) :]
        if long := next((number for number, row in body if any(cell.text for cell in row[len(header) :])), None):
            parsed.warnings.append(
                f"row {long} has more values than the header, so some may be under the wrong heading"
            )
            break
    return parsed


def render(grid: Sequence[Row]) -> str:
    return _tables([(number, row) for number, row in enumerate(grid, 1) if _filled(row)])


def _tables(rows: Numbered) -> str:
    found = []
    for part in _parts(rows):
        place = _header_place(part)
        found += [" ".join(cell.text for cell in _filled(row)) for _, row in part[:place]]
        found.append(_table([row for _, row in part[place:]]))
    return markdown.blocks(found)


def _table(rows: list[Row]) -> str:
    """Return a table, whose header takes in a second row of units, or of names below those of their groups."""
    if len(rows) < 3 or not _heads(rows[1], rows[2]):
        return markdown.table(rows)
    upper, lower = (list(row) + [Cell()] * (len(rows[2]) - len(row)) for row in rows[:2])
    is_units = all(index in _values(rows[2]) for index, cell in enumerate(lower) if cell.text)
    is_units = is_units and any(cell.text and not markdown.is_value(cell.text) for cell in rows[2])
    unnamed = [index for index in range(1, min(len(upper), len(lower))) if lower[index].text and not upper[index].text]
    has_merged = any(cell.text and cell is before for before, cell in pairwise(upper))
    for index in [] if has_merged else unnamed:  # CSV cannot merge a group's cells
        upper[index] = upper[index - 1]
    return markdown.table([upper, *rows[1:]], 2 if is_units or unnamed else 1)


def _heads(row: Row, below: Row) -> bool:
    """Return whether a row has words above the next one's numbers, and is not just a record that lacks them."""
    names = [row[index].text for index in _values(below) if index < len(row) and row[index].text]
    return bool(names) and not _values(row) and not any(name.casefold().strip("#-. ") in _NO_VALUE for name in names)


def _parts(rows: Numbered) -> Iterator[Numbered]:
    """Cut the rows at each empty one that follows a table and is followed by another header."""
    part: Numbered = []
    titles: Numbered = []
    has_values = False
    for _, group in groupby(enumerate(rows), key=lambda pair: pair[1][0] - pair[0]):
        run = [row for _, row in group]
        if has_values and len(run) <= 3 and all(len(_filled(row)) == 1 and not _values(row) for _, row in run):
            titles += run  # of the next table, if one comes
            continue
        if has_values and _starts_table(run):
            yield part
            part, has_values = [], False
        part += titles + run
        titles, has_values = [], has_values or (len(part) > 1 and any(_values(row) for _, row in run))
    if part:
        yield part + titles


def _starts_table(run: Numbered) -> bool:
    wide = [row for _, row in run[:10] if len(_filled(row)) > 1]
    return len(wide) > 1 and _heads(wide[0], wide[1]) and len(_filled(wide[0])) >= len(_filled(wide[1])) - 1


def _header_place(rows: Numbered) -> int:
    sample = rows[: 2 * layout.SAMPLED_ROWS]
    starts = [grids.Row(number, [_start(row, i) for i in range(len(row))]) for number, row in sample]
    try:
        place = layout.find_header(starts)
    except UnreadableFile:
        return 0
    while place and _groups_columns(rows[place - 1][1], rows[place][1]) and rows[place - 1][0] + 1 == rows[place][0]:
        place -= 1
    return place


def _start(row: Row, index: int) -> str | None:
    return None if index and row[index] is row[index - 1] else row[index].text.strip() or None


def _groups_columns(row: Row, header: Row) -> bool:
    """Return whether a row is the upper part of a header, with merged cells over some of the columns."""
    first = next(index for index, cell in enumerate(header) if cell.text.strip())
    return any(
        row[index].text and row[index] is row[index - 1] is not row[first] for index in range(first + 1, len(row))
    )


def _filled(row: Row) -> list[Cell]:
    return [cell for cell in dict.fromkeys(row) if cell.text.strip()]


def _values(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row) if markdown.is_value(cell.text)]
