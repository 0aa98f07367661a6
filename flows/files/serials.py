"""Dates that have lost their format, and show the count of days by which a spreadsheet keeps them, such as 47556."""

import re
from datetime import date, datetime, time, timedelta

from flows.files.grids import Cell

DAYS = (10_000, 73_051)
"""From 1927 to 2099. A smaller number is more likely a year or a count."""
RECENT_DAYS = (36_526, 54_789)
"""From 2000 to 2049. Programs that count from 1960 or 1970, or write a year and its day, give smaller numbers."""

_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?", re.ASCII)
_NAMES_A_DATE = re.compile(r"(?:\w+ ){0,2}(?:date|\w*datum)|date of \w+|fecha(?: de \w+)?|(?:created|updated) at")
_NAMES_AN_AMOUNT = re.compile(r"\b(?:to|at|on|by|per|as|for|until|since|before|after|julian) .*dat(?:e|um)$")
"""Such as "paid to date" and "balance at date"."""
_MAY_NAME_A_DATE = re.compile(
    r"\b(?:date|dated|\w*datum|fecha|dob|birth\w*|born|deadline|expir\w+|due|start|end|from|until|when|day|\w+ed)\b"
)


def days(cell: Cell, within: tuple[int, int] = DAYS) -> float | None:
    """Return the count of days that a cell could be."""
    count = float(str(cell).replace(",", ".")) if _SERIAL.fullmatch(str(cell)) else 0
    return count if within[0] <= count < within[1] else None


def as_date(count: float, first_day: date) -> str:
    moment = datetime.combine(first_day, time()) + timedelta(seconds=round(count * 86_400))
    return moment.isoformat().removesuffix("T00:00:00")


def names_a_date(column: str) -> bool:
    """Return whether a name fits only dates. "Hired" could head a count, and "timestamp" seconds."""
    return bool(_NAMES_A_DATE.fullmatch(words := _words(column))) and not _NAMES_AN_AMOUNT.search(words)


def may_name_a_date(column: str) -> bool:
    """Return whether a name fits dates as well as it does amounts, as "due" does."""
    return bool(_MAY_NAME_A_DATE.search(_words(column)))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]))).lower()
