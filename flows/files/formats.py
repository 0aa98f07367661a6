"""What a workbook's formats add to its values, which calamine does not give: the zeros of a code, and its first day."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from posixpath import join, normpath
from typing import Any
from zipfile import ZipFile, is_zipfile

FIRST_DAY = date(1899, 12, 30)
"""The day from which spreadsheets count, but for those of older Macs."""
MAX_REPEATS = 100_000

_LITERAL = r'"[^"]*"|\\.|[-+ ()/]'
_CODE_FORMAT = re.compile(rf"(?:{_LITERAL})*0(?:{_LITERAL})*0(?:0|{_LITERAL})*")
_PADS_NUMBERS = re.compile(rb'min-integer-digits="(?:[2-9]|\d\d)')
_SHOWN_CODE = re.compile(r"[^\d.,]*0\d[^.,%]*")


@dataclass
class Formats:
    codes: dict[tuple[int, int], str] = field(default_factory=dict)
    """The text of each number that is shown as a code, such as 00123, by its row and column from 0."""
    first_day: date = FIRST_DAY


def read(content: bytes, sheet_name: str) -> Formats:
    """Read the formats of one sheet. Those of the binary .xls and .xlsb are not read."""
    if not is_zipfile(io.BytesIO(content)):
        return Formats()
    with ZipFile(io.BytesIO(content)) as archive:
        parts = set(archive.namelist())
        if parts >= {"xl/workbook.xml", "xl/styles.xml", "xl/_rels/workbook.xml.rels"}:
            return _of_excel(archive, sheet_name)
        if "content.xml" in parts:
            is_padded = any(_PADS_NUMBERS.search(archive.read(each)) for each in parts & {"content.xml", "styles.xml"})
            return Formats(dict(_open_document_codes(archive, sheet_name)) if is_padded else {})
    return Formats()


def _elements(archive: ZipFile, part: str, *names: str) -> Iterator[Any]:
    """Yield a part's elements of these names, each of which is emptied once the next is asked for."""
    from lxml import etree

    with archive.open(part) as opened:
        tags = [f"{{*}}{name}" for name in names]
        for _, element in etree.iterparse(opened, tag=tags, resolve_entities=False, recover=True):
            yield element
            element.clear()


def _attributes(element: Any) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _of_excel(archive: ZipFile, sheet_name: str) -> Formats:
    book = [_attributes(each) for each in _elements(archive, "xl/workbook.xml", "workbookPr", "sheet")]
    found = Formats(first_day=date(1904, 1, 1) if any(e.get("date1904") in ("1", "true") for e in book) else FIRST_DAY)
    if styles := _code_styles(archive):
        links = _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
        targets = {each.get("Id"): normpath(join("/xl", each.get("Target", ""))).lstrip("/") for each in links}
        part = next((targets.get(each.get("id")) for each in book if each.get("name") == sheet_name), None)
        if part and part in archive.namelist():
            found.codes = dict(_excel_codes(archive, part, styles))
    return found


def _code_styles(archive: ZipFile) -> dict[str, str]:
    """Return the number formats that pad with zeros, such as `00000` or `"INV-"0000`, by the index of their style."""
    patterns, styles = {}, {}
    for each in _elements(archive, "xl/styles.xml", "numFmts", "cellXfs"):
        for index, inner in enumerate(each.iterchildren("{*}numFmt", "{*}xf")):
            if _CODE_FORMAT.fullmatch(pattern := inner.get("formatCode", "").partition(";")[0]):
                patterns[inner.get("numFmtId")] = pattern
            elif inner.get("numFmtId") in patterns:
                styles[str(index)] = patterns[inner.get("numFmtId")]
    return styles


def _excel_codes(archive: ZipFile, part: str, styles: dict[str, str]) -> Iterator[tuple[tuple[int, int], str]]:
    number = 0
    for row in _elements(archive, part, "row"):
        number, column = int(row.get("r", number + 1)), 0
        for cell in row.iterchildren("{*}c"):
            letters = cell.get("r", "").rstrip("0123456789").upper()
            column = reduce(lambda total, letter: total * 26 + ord(letter) - 64, letters, 0) or column + 1
            pattern = styles.get(cell.get("s", "0")) if cell.get("t", "n") == "n" else None
            if pattern and (digits := (cell.findtext("{*}v") or "").removesuffix(".0")).isdecimal():
                yield (number - 1, column - 1), _padded(digits, pattern)


def _padded(digits: str, pattern: str) -> str:
    """Fill a format's zeros from the right. The first takes all the digits that are left."""
    pieces = re.findall(rf"0|{_LITERAL}", pattern)
    places = pieces.count("0")
    digits = digits.zfill(places)
    fillings = iter([digits[: 1 - places], *digits[1 - places :]])
    return "".join(next(fillings) if each == "0" else each.removeprefix("\\").strip('"') for each in pieces)


def _open_document_codes(archive: ZipFile, sheet_name: str) -> Iterator[tuple[tuple[int, int], str]]:
    """An OpenDocument cell holds the text that it shows, beside its value."""
    top = 0
    for row in _elements(archive, "content.xml", "table-row"):
        if _attributes(next(row.iterancestors("{*}table"), row)).get("name") != sheet_name:
            continue
        height, left = int(_attributes(row).get("number-rows-repeated", 1)), 0
        for cell in row.iterchildren("{*}table-cell", "{*}covered-table-cell"):
            about, shown = _attributes(cell), "".join(text for p in cell.iterchildren("{*}p") for text in p.itertext())
            width = int(about.get("number-columns-repeated", 1))
            if about.get("value-type") == "float" and about.get("value", "").isdecimal():
                for place in range(min(height * width, MAX_REPEATS) if _SHOWN_CODE.fullmatch(shown) else 0):
                    yield (top + place // width, left + place % width), shown
            left += width
        top += height
