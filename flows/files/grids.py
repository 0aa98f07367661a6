"""The cells of a CSV file or of one sheet of a workbook, before anything is known of what they mean."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from flows.files import formats
from flows.files.text import UnreadableFile, decode
from qadra.core.errors import did_you_mean, first_few

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_CELLS = 2_000_000
SEPARATORS = ",;\t|"
SIGNIFICANT_DIGITS = 15
"""As many as a spreadsheet shows, and as a float holds exactly."""

_END = "\0"
_ONE_COLUMN_OF_DECIMAL_COMMAS = re.compile(r"(?=[^,]*,)[^,;\t|\n]+(?:\n(?:-?[\d.]++(?:,\d++)?)?)*+")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
"""How an export keeps Excel from reading a code as a number."""

Cell = str | int | float | bool | None
Area = tuple[tuple[int, int], tuple[int, int]]


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it, from 1."""
    cells: list[Cell]


@dataclass(kw_only=True)
class Grid:
    rows: list[Row]
    """Those that are not empty."""
    separator: str | None = None
    """Set for a text file, whose cells have no types."""
    merged: list[Area] = field(default_factory=list)
    """The first and last row and column, from 0, of each merged cell. Only its first has the value."""
    first_day: date = formats.FIRST_DAY
    """The day from which it counts dates."""
    notes: list[str] = field(default_factory=list)


def from_text(content: bytes, encoding: str) -> Grid:
    text = decode(content, encoding)
    csv.field_size_limit(len(text) + 10)
    if declared := re.match(r"sep=(.)\n", text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _separator(text)
    # Without a last line of our own, `csv` would hand over all that follows an open quotation mark as one value.
    *rows, last = _filled(_records(f"{text}\n{_END}", separator))
    if last.cells != [_END]:
        raise UnreadableFile(f"in row {last.number}, a quotation mark opens a value and none closes it")
    return Grid(rows=rows, separator=separator)


def _records(text: str, separator: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _separator(text: str) -> str:
    if _ONE_COLUMN_OF_DECIMAL_COMMAS.fullmatch(text):
        return ";"
    return max(SEPARATORS, key=lambda candidate: _fit(text, candidate))


def _fit(text: str, separator: str) -> tuple[int, bool, int]:
    """Rank a separator by how many of the first rows it splits alike. Values hold commas, so a comma loses a tie."""
    widths = [len(cells) for cells in islice(_records(text, separator), 100) if "".join(cells).strip()]
    splits = Counter(width for width in widths if width > 1)
    count, width = max(((count, width) for width, count in splits.items()), default=(0, 0))
    is_stray = count < 2 and len(widths) > 1
    return (0, False, 0) if is_stray or not count else (count, separator != ",", width)


def from_workbook(content: bytes, sheet_name: str | None) -> Grid:
    import python_calamine as calamine

    if not content:
        return Grid(rows=[])
    try:
        workbook = calamine.load_workbook(io.BytesIO(content))
        if sheet_name and sheet_name not in workbook.sheet_names:
            hint = did_you_mean(sheet_name, workbook.sheet_names) or f"; it has {first_few(workbook.sheet_names, 10)}"
            raise UnreadableFile(f'it has no sheet "{sheet_name}"{hint}')
        wanted = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
        shown = [each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == wanted]
        load = partial(_load, workbook)
        if (sheet := _first_table(map(load, [sheet_name] if sheet_name else shown))) is None:
            return Grid(rows=[])
        _require_size((sheet.total_height + 1) * (sheet.total_width + 1))
        grid = Grid(rows=_filled(sheet.to_python(skip_empty_area=False, preserve_errors=True)))
    except calamine.PasswordError:
        raise UnreadableFile("it is protected by a password") from None
    except calamine.CalamineError as error:
        raise UnreadableFile(f"it cannot be read as a spreadsheet ({str(error)[:200]})") from None
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        grid.merged = sheet.merged_cell_ranges
    _apply(formats.read(content, sheet.name), grid)
    if not sheet_name and (others := [name for name in shown if name != sheet.name]):
        grid.notes.append(f'it read the sheet "{sheet.name}"; set "sheet" to read {first_few(others, 5)}')
    return grid


def _load(workbook: "CalamineWorkbook", name: str) -> "CalamineSheet":
    import python_calamine as calamine

    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _apply(found: formats.Formats, grid: Grid) -> None:
    grid.first_day, cells = found.first_day, {row.number - 1: row.cells for row in grid.rows}
    for (row, column), shown in found.codes.items():
        if column < len(cells.get(row, ())) and shown != str(cells[row][column]):
            cells[row][column] = shown


def _first_table(sheets: Iterable["CalamineSheet"]) -> "CalamineSheet | None":
    """Return the first sheet with several columns, which a cover or a note lacks, or else the first with anything."""
    narrow = None
    for sheet in sheets:
        if sheet.width > 1:
            return sheet
        narrow = narrow or (sheet if sheet.end else None)
    return narrow


def _filled(records: Iterable[Iterable[Any]]) -> list[Row]:
    rows, count = [], 0
    for number, record in enumerate(records, 1):
        cells = [_cell(value) for value in record]
        _require_size(count := count + len(cells))
        if cells.count(None) < len(cells):
            rows.append(Row(number, cells))
    return rows


def _require_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise UnreadableFile(f"it has more than {MAX_CELLS:,} cells, counting the empty ones between others; split it")


def _cell(value: Any) -> Cell:
    match value:
        case str():
            if value.startswith('="') and (kept := _KEPT_AS_TEXT.fullmatch(value)):
                value = kept[1]
            return unicodedata.normalize("NFC", value.replace("\xa0", " ")).strip() or None
        case bool() | int():
            return value
        case float():
            shown = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
            return int(shown) if shown.is_integer() else shown
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value.value)  # an error, such as #N/A
