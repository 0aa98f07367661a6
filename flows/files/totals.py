"""Finding the rows that only add up others. A flow that took one for an invoice would pay everything twice."""

import math
import re
from collections import defaultdict

from flows.files import numbers
from flows.files.grids import Cell, Row
from qadra.core.errors import first_few

_WORDS = r"(?:grand |sub-? ?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt|(?:sub)?totaal|(?:sub)?totale|somme|suma"
_LABEL = re.compile(rf"\b(?:{_WORDS})\b:?", re.IGNORECASE)
_Sums = dict[tuple[int, numbers.DecimalMark], float]
"""Amounts by the index of their column, and by the decimal mark with which they are read."""


def without(rows: list[Row], notes: list[str]) -> list[Row]:
    """Return the rows but for the totals of all above them, and the subtotals of those since the last such row."""
    suspects = {place for place, row in enumerate(rows) if place and _LABEL.search(_first_text(row))}
    if len(rows) > 2 and _has_only_amounts(rows[-1], rows[0]):
        suspects.add(len(rows) - 1)
    columns = {index for place in suspects for index, cell in enumerate(rows[place].cells) if _amounts(cell)}
    kept, left_out = [], []
    overall: _Sums = defaultdict(float)
    group: _Sums = defaultdict(float)
    for place, row in enumerate(rows):
        own: _Sums = {(index, mark): value for index in columns for mark, value in _amounts(row.cells[index]).items()}
        is_clear = place in suspects and bool(_LABEL.fullmatch(_first_text(row)))
        has_gap = place in suspects and _has_gap(row, rows)
        if own and (is_clear or has_gap):
            if any(_adds_up(own, sums, in_any_column=is_clear and has_gap) for sums in (group, overall)):
                left_out.append(str(row.number))
                group.clear()
                continue
            if is_clear:
                notes.append(f"row {row.number} is labelled as a total, but does not add up, so it is kept")
        kept.append(row)
        for key, value in own.items():
            overall[key] += value
            group[key] += value
    if left_out:
        notes.insert(0, f"rows that add up others are left out: {first_few(left_out, 10)}")
    return kept


def _first_text(row: Row) -> str:
    return next((cell for cell in row.cells if isinstance(cell, str)), "")[:100]


def _has_only_amounts(row: Row, first: Row) -> bool:
    """Return whether a row has nothing but amounts, and lacks the cell with which the first row begins."""
    leftmost = next(index for index, cell in enumerate(first.cells) if cell is not None)
    return row.cells[leftmost] is None and all(cell is None or _amounts(cell) for cell in row.cells)


def _has_gap(row: Row, rows: list[Row]) -> bool:
    """Return whether a row leaves a cell empty that the first rows all fill, such as its vendor or its number."""
    first = [each for each in rows[:3] if each.number < row.number]
    empty = (index for index, cell in enumerate(row.cells) if cell is None)
    return any(all(each.cells[index] is not None for each in first) for index in empty)


def _amounts(cell: Cell) -> dict[numbers.DecimalMark, numbers.Number]:
    if isinstance(cell, str):
        return numbers.readings(cell) or numbers.readings(numbers.without_unit(cell) or "")
    return {} if cell is None else {"point": cell, "comma": cell}


def _adds_up(own: _Sums, sums: _Sums, *, in_any_column: bool) -> bool:
    """Return whether the amounts are these sums. A plainly labelled row may also hold a count or an average."""
    fitting = {key[0] for key, value in own.items() if key in sums and math.isclose(sums[key], value, abs_tol=0.011)}
    return bool(fitting) if in_any_column else fitting == {index for index, _ in own}
