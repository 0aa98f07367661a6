"""Formatting a query's rows as a table for the terminal."""

from collections.abc import Sequence
from typing import Any

from qadra.core import jsonvalues

MAX_COLUMN_WIDTH = 60
"""A longer cell is shown whole, and does not widen its column."""


def table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    lines = [columns, *([_cell(value) for value in row] for row in rows)]
    widths = [min(MAX_COLUMN_WIDTH, max(map(len, column))) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def _cell(value: Any) -> str:
    return value.replace("\n", " ") if isinstance(value, str) else jsonvalues.dumps(value)
