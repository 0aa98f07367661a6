"""Dates and times in templates. State is JSON, so each is ISO 8601 text, with or without a time and an offset."""

import calendar
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from qadra.core.errors import did_you_mean

MAX_FORMAT_LENGTH = 200

Instant = tuple[datetime, str]
"""A time to the second, and the digits of its fraction, of which there may be more than a `datetime` holds."""

_WITH_OFFSET = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?)(?:\.(\d+))?(Z|[+-]\d\d(?::?\d\d)?)", re.ASCII)
_ISO = re.compile(r"(\d{4}-\d\d-\d\d|\d{8}|\d{4}-?W\d\d-?\d)([T ]\d.*)?", re.ASCII)
"""Python alone would take `1701011200` for a day in 1701, and the offset in `2027-01-31+01:00` for the time."""
_UNIX_TIME = re.compile(r"\d{9,13}(\.\d{1,9})?", re.ASCII)
_MAIL_DATE = re.compile(r"(\w{3}, *)?\d{1,2} \w{3} \d{4} \d\d:\d\d(:\d\d)? ([+-]\d{4}|GMT|UTC?)( \(.*\))?")
_CODE = re.compile(r"%(-?)(.?)", re.DOTALL)
_NUMBER_CODES, _OTHER_CODES, _TIME_CODES = "dHIjmMSVy", "%aAbBfGpuwYz", "fHIMSz"
_SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}
_LAST_UNIX_SECOND = 10**11  # in the year 5138, and in 1973 as milliseconds


def instant(value: Any) -> Instant | None:
    """Return the instant that text names, if it is a time with an offset."""
    if not (isinstance(value, str) and (match := _WITH_OFFSET.fullmatch(value))):
        return None
    try:
        return datetime.fromisoformat(match[1] + match[3]), (match[2] or "").rstrip("0")
    except ValueError:
        return None


def parse_date(value: Any, format: str | None = None, zone: str | None = None) -> str:
    """Read a date or a time. `zone` says where a time with no offset was written."""
    if format is None and isinstance(value, str) and _UNIX_TIME.fullmatch(value.strip()):
        value = float(value)
    if format is not None:
        moment = _parse_by_format(str(value) if type(value) is int else value, format)
    elif type(value) in (int, float):
        if abs(value) >= _LAST_UNIX_SECOND:
            raise ValueError("a number must be Unix seconds; divide milliseconds by 1000")
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value)
    elif isinstance(value, str) and _MAIL_DATE.fullmatch(value.strip()):
        moment = parsedate_to_datetime(value.strip())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    else:
        moment = _read(value)
    if zone is not None and (local := _as_time(moment)).tzinfo is None:
        moment = _settled(local.replace(tzinfo=_zone(zone)))
    return _write(moment)


def format_date(value: Any, format: str) -> str:
    """Write a date or a time. Codes are filled one by one, since platforms differ on `%-d` and on other text."""
    moment = _as_time(_read(value))

    def fill(code: re.Match[str]) -> str:
        text = moment.strftime(f"%{code[2]}")
        return str(int(text)) if code[1] else text

    return _CODE.sub(fill, _checked_format(format))


def in_zone(value: Any, zone: str) -> str:
    return _write(_with_offset(_read(value)).astimezone(_zone(zone)))


def date_add(value: Any, *, zone: str | None = None, **amounts: Any) -> str:
    """Add to a date or a time. Days and longer units move the calendar of `zone`, and shorter ones are elapsed time."""
    units = ["years", "months", *_SECONDS_IN]
    for unit, amount in amounts.items():
        if unit not in units:
            raise ValueError(f'there is no unit "{unit}"{did_you_mean(unit, units)}')
        whole = unit not in ("hours", "minutes", "seconds")
        if type(amount) not in (int, float) or (whole and amount % 1):
            raise ValueError(f"{unit} must be a {'whole ' * whole}number")
    moment = _read(value) if zone is None else _with_offset(_read(value)).astimezone(_zone(zone))
    if months := int(12 * amounts.pop("years", 0) + amounts.pop("months", 0)):
        year, month = divmod(12 * moment.year + moment.month - 1 + months, 12)
        moment = moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))
    if days := timedelta(weeks=amounts.pop("weeks", 0), days=amounts.pop("days", 0)):
        moment += days
    if not amounts and not isinstance(moment, datetime):
        return _write(moment)
    moment = _as_time(moment)
    if moment.tzinfo is None:
        return _write(moment + timedelta(**amounts))
    return _write((moment.astimezone(UTC) + timedelta(**amounts)).astimezone(moment.tzinfo))


def date_diff(value: Any, other: Any, unit: str = "days") -> int | float:
    """Return how long after `other` the value is. Against a date, a time counts as its own date."""
    if unit not in _SECONDS_IN:
        raise ValueError(f"the unit must be one of {', '.join(_SECONDS_IN)}")
    one, another = _read(value), _read(other)
    if isinstance(one, datetime) and isinstance(another, datetime):
        elapsed = _with_offset(one) - _with_offset(another) if one.tzinfo or another.tzinfo else one - another
    else:
        elapsed = timedelta(days=one.toordinal() - another.toordinal())
    amount = elapsed.total_seconds() / _SECONDS_IN[unit]
    return int(amount) if amount.is_integer() else amount


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (date_add, date_diff, format_date, in_zone, parse_date)
}


def _read(value: Any) -> date:
    if isinstance(value, str) and (match := _ISO.fullmatch(value.strip().upper())):
        return (datetime if match[2] else date).fromisoformat(match[0])
    raise ValueError("it is not an ISO 8601 date or time; read it first, as in parse_date('%d/%m/%Y')")


def _parse_by_format(value: Any, format: str) -> date:
    if not isinstance(value, str) or len(value) > 2 * MAX_FORMAT_LENGTH:
        raise ValueError("it needs a date or a time as text")
    codes = [code for _, code in _CODE.findall(_checked_format(format)) if code != "%"]
    if len(set(codes)) < len(codes):
        raise ValueError("the format has one code twice")
    if not {"Y", "y", "G"} & set(codes):
        raise ValueError("the format has no year")
    if "I" in codes and "p" not in codes:
        raise ValueError("%I needs %p, to tell morning from afternoon")
    if "p" in codes and "I" not in codes:
        raise ValueError("%p needs %I, since %H would ignore it")
    moment = datetime.strptime(value.strip(), _CODE.sub(r"%\2", format))  # noqa: DTZ007 - the text may have no offset
    return moment if set(codes) & set(_TIME_CODES) else moment.date()


def _checked_format(format: Any) -> str:
    if not isinstance(format, str) or len(format) > MAX_FORMAT_LENGTH:
        raise ValueError(f"the format must be text of at most {MAX_FORMAT_LENGTH} characters")
    if not (codes := _CODE.findall(format)):
        raise ValueError("the format has no codes; write it like '%d %B %Y'")
    for unpadded, code in codes:
        if not code or code not in (_NUMBER_CODES if unpadded else _NUMBER_CODES + _OTHER_CODES):
            raise ValueError(f'there is no code "%{unpadded}{code}"')
    return format


def _write(moment: date) -> str:
    if not isinstance(moment, datetime):
        return moment.isoformat()
    precision = "microseconds" if moment.microsecond % 1000 else "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def _as_time(moment: date) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time())


def _with_offset(moment: date) -> datetime:
    if not isinstance(moment, datetime) or moment.tzinfo is None:
        raise ValueError(f"{_write(moment)} has no offset; say where it is, as in parse_date(zone='Europe/Berlin')")
    return moment


def _settled(moment: datetime) -> datetime:
    """Return the time as clocks show it. One that a change to summer time skips moves forward."""
    return moment.astimezone(UTC).astimezone(moment.tzinfo)


def _zone(name: Any) -> tzinfo:
    if not isinstance(name, str) or name not in _zone_names():
        raise ValueError(f'there is no time zone "{str(name)[:60]}"{did_you_mean(str(name)[:60], _zone_names())}')
    return ZoneInfo(name)


_zone_names = cache(available_timezones)
