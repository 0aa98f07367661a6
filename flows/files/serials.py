"""Dates that have lost their format, and show the count of days by which a spreadsheet keeps them, such as 47556."""

import re
from datetime import date, datetime, time, timedelta

from flows.files.grids import Cell

DAYS = (10_000, 73_051)
"""From 1927 to 2099. A smaller number is more likely a year or a count."""
RECENT_DAYS = (36_526, 54_789)
"""From 2000 to 2049."""

_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?", re.ASCII)
_NAMES_A_DATE = re.compile(
    r"(?:.+ )?(?<!\bto )(?:date|dated|\w*datum|fecha|dob|birthday|birthdate|deadline|timestamp|expiry)|date (?:of )?\w+"
    r"|\w+ed (?:at|on)|born|hired|joined|created|updated|modified|expires"
)
_MAY_NAME_A_DATE = re.compile(
    r"due|paid|issued|received|ordered|shipped|delivered|posted|booked|opened|closed|start|end|from|to|until|when|day"
    r"|month|period|time|to date"
)


def days(cell: Cell, within: tuple[int, int] = DAYS) -> float | None:
    """Return the count of days that a cell could be."""
    count = float(str(cell).replace(",", ".")) if _SERIAL.fullmatch(str(cell)) else 0
    return count if within[0] <= count < within[1] else None


def as_date(count: float, first_day: date) -> str:
    moment = datetime.combine(first_day, time()) + timedelta(seconds=round(count * 86_400))
    return moment.isoformat().removesuffix("T00:00:00")


def names_a_date(column: str) -> bool:
    return bool(_NAMES_A_DATE.fullmatch(_words(column)))


def may_name_a_date(column: str) -> bool:
    """Return whether a name fits dates as well as it does amounts, as "due" does."""
    return bool(_MAY_NAME_A_DATE.fullmatch(_words(column)))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]))).lower()
