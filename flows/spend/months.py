"""The calendar of budgets. Days and months are those of UTC."""

from datetime import UTC, date, datetime, time, timedelta


def today() -> date:
    return datetime.now(UTC).date()


def current() -> date:
    """Return the first day of this month."""
    return today().replace(day=1)


def end_of(month: date) -> datetime:
    """Return the moment at which the month that begins on this day is over."""
    return datetime.combine((month + timedelta(days=31)).replace(day=1), time(), UTC)
