"""Dates as people write them, with the day or the month first."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any, Literal

DateOrder = Literal["day_first", "month_first"]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_TIME = r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))? ?(?P<half>[ap]m)?)?"
_FORMS = [
    re.compile(form + _TIME, re.ASCII | re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<other>\d\d?)(?P=mark)(?P<year>\d{4})",
        r"(?P<first>\d\d?)/(?P<other>\d\d?)/(?P<year>\d\d)",
        r"(?P<day>\d\d?)[ -](?P<month>[a-z]{3,9})[ -](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9}) (?P<day>\d\d?), (?P<year>\d{4})",
    )
]


def readings(text: str) -> dict[DateOrder, str]:
    """Return the text's date in ISO 8601 for each order, leaving out an order in which it is none."""
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None) if 6 <= len(text) < 40 else None
    if match is None:
        return {}
    parts: dict[str, Any] = match.groupdict()
    found: dict[DateOrder, str] = {}
    with suppress(ValueError):
        found["day_first"] = _iso(**{"day": parts.get("first"), "month": parts.get("other"), **parts})
    with suppress(ValueError):
        found["month_first"] = _iso(**{"day": parts.get("other"), "month": parts.get("first"), **parts})
    return found


def _iso(*, year: str, month: str, day: str, hour: str | None, half: str | None, **rest: str | None) -> str:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as in POSIX
    on = date(century + int(year), _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))
    if hour is None:
        return on.isoformat()
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return datetime.fromisoformat(f"{on}T{hours:02}:{rest['minute']}:{rest['second'] or '00'}").isoformat()
