"""Writing rows or text as a file, in the format that its name's suffix gives."""

import csv
import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import PurePath
from typing import Any

from flows.files.grids import MAX_CELLS, SIGNIFICANT_DIGITS
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

ROW_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json")
MAX_XLSX_ROWS, MAX_XLSX_COLUMNS, MAX_XLSX_CHARACTERS = 1_048_575, 16_384, 32_767

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][\d., ]*")
_ISO_DATE = re.compile(r"(19|[2-9]\d)\d\d-\d\d-\d\d(T\d\d:\d\d:\d\d)?", re.ASCII)


def check_suffix(name: str, *, has_rows: bool) -> None:
    suffix = PurePath(name).suffix.lower()
    if has_rows and suffix not in ROW_SUFFIXES:
        raise Invalid(f'a file of "rows" needs a name that ends in one of {", ".join(ROW_SUFFIXES)}, not "{name}"')
    if not has_rows and suffix == ".xlsx":
        raise Invalid('a spreadsheet is made of "rows", not of "text"')


def from_rows(name: str, rows: list[Any], columns: Sequence[str]) -> bytes:
    suffix = PurePath(name).suffix.lower()
    if suffix == ".json" and not columns:
        return _json(rows)
    for index, row in enumerate(rows):
        if not isinstance(row, dict | None):
            raise Invalid(f'each of "rows" must be an object, and item {index} is {jsonvalues.describe(row)}')
    names = list(columns) or list(dict.fromkeys(key for row in rows for key in row or ()))
    if len(rows) * len(names) > MAX_CELLS:
        raise Invalid(f"{len(rows):,} rows of {len(names):,} columns are more than {MAX_CELLS:,} cells")
    table = [[(row or {}).get(column) for column in names] for row in rows]
    if suffix == ".json":
        return _json([dict(zip(names, cells, strict=True)) for cells in table])
    return _xlsx(names, table) if suffix == ".xlsx" else _delimited(names, table, "\t" if suffix == ".tsv" else ",")


def _json(value: Any) -> bytes:
    return (json.dumps(value, ensure_ascii=False, indent=2) + "\n").encode()


def _delimited(names: list[str], table: list[list[Any]], separator: str) -> bytes:
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows(map(_delimited_cell, cells) for cells in (names, *table))
    text = written.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # without the mark, Excel garbles what is not ASCII


def _delimited_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else jsonvalues.dumps(value)
    return f"'{value}" if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value) else value


def _xlsx(names: list[str], table: list[list[Any]]) -> bytes:
    import xlsxwriter

    if len(table) > MAX_XLSX_ROWS or len(names) > MAX_XLSX_COLUMNS:
        raise Invalid(f"a sheet holds at most {MAX_XLSX_ROWS:,} rows and {MAX_XLSX_COLUMNS:,} columns; write a CSV")
    written = io.BytesIO()
    with xlsxwriter.Workbook(written, {"constant_memory": True}) as workbook:
        sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
        day, moment = (workbook.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss"))
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(names):
            longest = max(len(str(cells[column])) for cells in (names, *table[:100]))
            sheet.set_column(column, column, min(longest + 2, 60))
            sheet.write_string(0, column, name, bold)
        for row, cells in enumerate(table, 1):
            for column, value in enumerate(map(_xlsx_cell, cells)):
                if isinstance(value, datetime):
                    sheet.write_datetime(row, column, value, moment if "T" in cells[column] else day)
                elif isinstance(value, str):  # `write` would make a formula or a link of some
                    if len(value) > MAX_XLSX_CHARACTERS:
                        where = f'"{names[column]}" of item {row - 1}'
                        raise Invalid(f"{where} has more than the {MAX_XLSX_CHARACTERS:,} characters of a cell")
                    sheet.write_string(row, column, value)
                elif value is not None:
                    sheet.write(row, column, value)
    return written.getvalue()


def _xlsx_cell(value: Any) -> Any:
    if isinstance(value, str) and _ISO_DATE.fullmatch(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    is_too_long = isinstance(value, int) and abs(value) >= 10**SIGNIFICANT_DIGITS
    return jsonvalues.dumps(value, spaced=True) if is_too_long or isinstance(value, list | dict) else value
