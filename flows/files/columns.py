"""Giving a table's cells their types. A column is read as a whole, since one cell seldom says what it means."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal

from flows.files import dates, numbers, serials
from flows.files.grids import Cell
from flows.files.text import UnreadableFile

ColumnType = Literal["text", "number", "date"]
Readings = Mapping[Any, Cell]
"""What a text means under each convention in which it means anything."""

_CHOICES = {"number": '"decimal" to point or comma', "date": '"date_order" to day_first or month_first'}
_BOOLEANS = {"true": True, "false": False}


@dataclass(kw_only=True)
class Column:
    name: str
    cells: list[Cell]
    row_numbers: Sequence[int]
    declared: ColumnType | None
    is_typed: bool
    """Whether it is from a spreadsheet, where digits that are kept as text were meant to be."""
    first_day: date
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _texts(self) -> list[str]:
        return [cell for cell in self.cells if isinstance(cell, str)]

    @cached_property
    def type(self) -> ColumnType:
        if self.declared:
            return self.declared
        if self._is_serial_dates:
            return "date"
        if self._is_mostly(numbers.readings):
            is_typed_as_text = self.is_typed and all(isinstance(c, str) and c.isdigit() for c in self._filled)
            return "text" if is_typed_as_text or any(map(numbers.is_code, self._texts)) else "number"
        return "date" if self._is_mostly(dates.readings) else "text"

    @cached_property
    def _is_serial_dates(self) -> bool:
        """Whether its numbers are dates: its name says so, and each is a day of these decades."""
        if not serials.names_a_date(self.name):
            return False
        counts = [cell for cell in dict.fromkeys(self._filled) if numbers.readings(str(cell))]
        are_days = bool(counts) and all(serials.days(cell, serials.RECENT_DAYS) for cell in counts)
        return are_days and self._is_mostly(lambda text: serials.days(text) or dates.readings(text))

    @cached_property
    def _serial_dates(self) -> dict[Cell, str]:
        are_dates = self.declared == "date" or (not self.declared and self._is_serial_dates)
        cells = dict.fromkeys(self._filled) if are_dates else ()
        return {cell: serials.as_date(count, self.first_day) for cell in cells if (count := serials.days(cell))}

    @cached_property
    def _filled(self) -> list[Cell]:
        return [cell for cell in self.cells if cell is not None]

    def _is_mostly(self, fits: Callable[[str], object]) -> bool:
        """Return whether most cells fit. A spreadsheet's number counts as its text would."""
        sample = self._filled[:: len(self._filled) // 200 + 1]
        return 2 * sum(1 for cell in sample if fits(str(cell))) > len(sample)

    @cached_property
    def _readings(self) -> dict[str, Readings]:
        texts = dict.fromkeys(self._texts)
        if self.type == "number":
            return {text: numbers.readings((self.declared and numbers.without_unit(text)) or text) for text in texts}
        written = (text for text in texts if text not in self._serial_dates) if self.type == "date" else ()
        return {text: dates.readings(text) for text in written}

    @cached_property
    def evidence(self) -> dict[str, str]:
        """The conventions that some cell needs, each with such a cell."""
        return {next(iter(found)): text for text, found in self._readings.items() if len(found) == 1}

    def values(self, *, given: str | None, assumed: str | None) -> list[Cell]:
        """Return the typed cells. The convention is the `given` one, or else the column's own, or else `assumed`."""
        if self.type == "text":
            return self._as_text()
        if not given and len(self.evidence) > 1:
            one, other = self.evidence.values()
            raise self._error(one, f'which is written in another way than "{other}"; write them alike')
        if self.declared == "number":
            self._require_one_unit()
        convention = given or next(iter(self.evidence), assumed)
        read: dict[Cell, Cell] = {text: self._read(text, found, convention) for text, found in self._readings.items()}
        if odd := [text for text, found in self._readings.items() if not found]:
            self.notes.append(f'"{self.name}" has cells that are no {self.type}, such as "{odd[0][:40]}"')
        if self.is_typed and self.type == "number" and len(odd) < len(read) and not self.declared:
            self.notes.append(f'"{self.name}" has numbers that are kept as text; give it the type text to leave them')
        if self.type == "date":
            self._check_numbers_among_dates()
        if not (self.declared or self._serial_dates):
            self._note_possible_dates()
        read.update(self._serial_dates)
        return [read.get(cell, cell) for cell in self.cells]

    def _check_numbers_among_dates(self) -> None:
        strays = [cell for cell in self._filled if not isinstance(cell, str) and cell not in self._serial_dates]
        if strays and self.declared:
            raise self._error(strays[0], "which is not a date; format the cell as one")
        if strays:
            self.notes.append(f'"{self.name}" has cells that are no date, such as {strays[0]}')
        if self._serial_dates and not self.declared:
            cell, day = next(iter(self._serial_dates.items()))
            self.notes.append(f'"{self.name}" has dates that are written as numbers: {cell} is read as {day}')

    def _note_possible_dates(self) -> None:
        if self.type == "date" or (serials.may_name_a_date(self.name) and self._is_mostly(serials.days)):
            for cell in dict.fromkeys(self._filled):
                if count := serials.days(cell):
                    day = serials.as_date(count, self.first_day)
                    self.notes.append(f'"{self.name}" has {cell}; if that is the date {day}, give it the type date')
                    return

    def _require_one_unit(self) -> None:
        """Refuse to drop units that differ, such as two currencies, or CR and DR, which give the sign."""
        if len(units := {unit: text for text in self._readings if (unit := numbers.unit(text))}) > 1:
            one, other, *_ = units.values()
            raise self._error(other, f'which has another unit than "{one}"; give the column the type text')

    def _read(self, text: str, found: Readings, convention: str | None) -> Cell:
        if not found and not self.declared:
            return text
        if convention in found:
            return found[convention]
        if convention or not found:
            raise self._error(text, f"which is not a {self.type}" + f" ({convention})" * bool(found))
        if self.type == "date" and "." in text:  # which are written with the day first, unless the file shows otherwise
            return found["day_first"]
        one, other = found.values()
        if one != other:
            raise self._error(text, f"which could be {one} or {other}; set {_CHOICES[self.type]}")
        return one

    def _as_text(self) -> list[Cell]:
        is_digits = not self.declared and self.is_typed and self._is_mostly(numbers.readings)
        if is_digits and not any(map(numbers.is_code, self._texts)):
            self.notes.append(
                f'"{self.name}" has digits that are kept as text; give it the type number to count with them'
            )
        if self.declared or is_digits:
            return [cell if cell is None or isinstance(cell, str) else str(cell) for cell in self.cells]
        if not self.is_typed and all(text.lower() in _BOOLEANS for text in self._texts):
            return [_BOOLEANS[cell.lower()] if isinstance(cell, str) else cell for cell in self.cells]
        if self._is_mostly(numbers.without_unit):
            self.notes.append(f'"{self.name}" has units, so it is text; give it the type number to drop them')
        return self.cells

    def _error(self, cell: Cell, problem: str) -> UnreadableFile:
        number = self.row_numbers[self.cells.index(cell)]
        return UnreadableFile(f'row {number} has "{str(cell)[:60]}" under "{self.name}", {problem}')


def convention_of(columns: Sequence[Column], type: ColumnType) -> str | None:
    """Return the convention that the columns of this type show, if they agree on one."""
    shown = {convention for column in columns if column.type == type for convention in column.evidence}
    return shown.pop() if len(shown) == 1 else None
