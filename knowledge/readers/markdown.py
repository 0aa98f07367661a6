"""How every reader writes tables, links, lists and superscripts. Words are not escaped, so they read as written."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

TICKED, UNTICKED = "☑", "☐"

_RAISED = dict(zip("0123456789+-\u2212\u2013=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ", strict=True))
_LOWERED = dict(zip("0123456789+-\u2212\u2013=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))
_READS_THE_SAME = re.compile(r"st|nd|rd|th|er|re|e|ème|\W+|\[.*")
"""Ordinals, marks such as ® and references such as [1] mean the same on the line as above it."""
_NUMBER = re.compile(r"[^\w]{0,3}\d[\d\s.,:/%-]*[^\w]{0,3}")
_YEAR = re.compile(r"(19|20)\d\d")
_ROMAN = list(zip([1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1], "m cm d cd c xc l xl x ix v iv i".split()))  # noqa: B905, SIM905


@dataclass(frozen=True, eq=False)
class Cell:
    """A table's cell. A merged one is the same object in each place that it covers."""

    text: str = ""


Row = Sequence[Cell]


def script(text: str, *, raised: bool) -> str:
    """Return a superscript or subscript, as `⁶` where Unicode has the characters and else as `^(k)` or `_(k)`."""
    core, forms = text.strip(), _RAISED if raised else _LOWERED
    if core and all(character in forms for character in core):
        return text.replace(core, "".join(map(forms.__getitem__, core)))
    if not core or (raised and _READS_THE_SAME.fullmatch(core)):
        return text
    return text.replace(core, f"{'^' if raised else '_'}({core})")


def link(text: str, address: str) -> str:
    """Return a link. One to a place in the same document, or to a script, is only its words."""
    words, address = text.strip(), address.strip().replace(" ", "%20")
    if not address or address.lower().startswith(("#", "javascript:", "data:")):
        return text
    if words.rstrip("/") == address.removeprefix("mailto:").rstrip("/"):
        return text
    return text.replace(words, f"[{' '.join(words.split())}]({address})") if words else f"{text}<{address}>"


def struck(text: str) -> str:
    return text.replace(text.strip(), f"~~{text.strip()}~~") if text.strip() else text


def heading(text: str, level: int) -> str:
    return f"{'#' * min(level, 6)} {' '.join(text.split())}" if text.strip() else ""


def numeral(number: int, style: str) -> str:
    """Return a list's number in the style that HTML calls `1`, `a`, `A`, `i` or `I`."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if style in "iI":
        for value, letters in _ROMAN:
            count, number = divmod(number, value)
            text += letters * count
    while number:
        number, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) + text
    return text.upper() if style.isupper() else text


def item(marker: str, parts: Iterable[str]) -> str:
    """Return a list's item. A table in it stays at the margin, where it is known as one."""
    first, *rest = "\n".join(f"\n{part}\n" if part.startswith("|") else part for part in parts if part).split("\n")
    return "\n".join(
        [f"{marker} {first}".rstrip(), *(f"  {line}" if line and line[0] != "|" else line for line in rest)]
    )


def blocks(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part.strip())


def is_value(text: str) -> bool:
    """Return whether a cell is a number, an amount or a date. A year is not, since it may well head a column."""
    return len(text) < 40 and bool(_NUMBER.fullmatch(text)) and not _YEAR.fullmatch(text)


def table(grid: Sequence[Row], header_rows: int = 1) -> str:
    """Return a table with one header row, in which a merged cell's value stands under each heading that it covers."""
    rows = _trimmed(grid)
    if len({cell for row in rows for cell in row if cell.text.strip()}) <= 1:
        return rows[0][0].text.strip() if rows else ""
    titles = []
    while len(rows) > 1 and _is_one_cell(rows[0]):
        titles.append(rows.pop(0)[0].text.strip())
    depth = max(header_rows - len(titles), _header_depth(rows))
    depth = depth if depth < len(rows) else 1
    header = [
        " ".join(_flat(cell.text, " ") for cell in dict.fromkeys(column)) for column in zip(*rows[:depth], strict=True)
    ]
    lines = [[name.strip() for name in header], ["---"] * len(header)]
    for row in rows[depth:]:
        lines.append(
            [_flat(cell.text, "; ") for cell in ([row[0], *[Cell()] * len(row[1:])] if _is_one_cell(row) else row)]
        )
    return blocks([*titles, "\n".join(f"| {' | '.join(line)} |" for line in lines)])


def _trimmed(grid: Sequence[Row]) -> list[Row]:
    """Return rows of one width, without the rows and columns that are empty or that only continue the one before."""
    width, empty = max(map(len, grid), default=0), Cell()
    rows = [[*row, *[empty] * (width - len(row))] for row in grid if any(cell.text.strip() for cell in row)]
    rows = [row for place, row in enumerate(rows) if not place or row != rows[place - 1]]
    kept = [i for i in range(width) if any(row[i].text.strip() and not (i and row[i] is row[i - 1]) for row in rows)]
    return [[row[index] for index in kept] for row in rows]


def _is_one_cell(row: Row) -> bool:
    return len(row) > 1 and row[0] is row[-1]


def _header_depth(rows: Sequence[Row]) -> int:
    """Count the rows of a header in which a merged heading, such as a year, stands over several others."""
    for depth, (above, row) in enumerate(pairwise(rows[:4]), 1):
        is_divided = any(above[i] is above[i - 1] and row[i] is not row[i - 1] for i in range(1, len(row)))
        is_beside = row[0] is above[0] or not row[0].text.strip() or not above[0].text.strip()
        has_values_below = any(is_value(cell.text) for later in rows[depth + 1 : depth + 4] for cell in later)
        if not (is_divided and (is_beside or has_values_below)) or any(is_value(cell.text) for cell in row):
            return depth
    return 1


def _flat(text: str, separator: str) -> str:
    """Return a cell's text on one line. Each row of a table inside it becomes a list of values."""
    if "\n" in text:
        lines = [line.strip() for line in text.split("\n") if line.strip() and not line.startswith("| --- |")]
        lines = [line[2:-2].replace(" | ", ", ") if line[:2] + line[-2:] == "|  |" else line for line in lines]
        text = "".join(line + (" " if line[-1:] in ".,;:!?" else separator) for line in lines[:-1]) + "".join(
            lines[-1:]
        )
    return " ".join(text.split()).replace("|", "\\|")
