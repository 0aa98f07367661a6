"""The ticks of a cron expression in a time zone. Every time here is in UTC: local ones compare by the wall clock."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from qadra.core.errors import Invalid, did_you_mean


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime"})


def check(expression: str, zone: str) -> None:
    if zone not in zones():
        hint = did_you_mean(zone, zones()) or "; use a name such as Europe/Berlin"
        raise Invalid(message := f'there is no time zone "{zone}"{hint}', details={"timezone": message})
    try:
        if next(ticks(expression, zone, after=datetime.now(UTC)), None):
            return
        message = f'the schedule "{expression}" never comes round'
    except CronSimError as error:
        form = 'write minute, hour, day of month, month and day of week, as in "30 9 * * mon-fri"'
        message = f'"{expression}" is not a cron expression ({str(error).lower()}); {form}'
    raise Invalid(message, details={"cron": message})


def ticks(expression: str, zone: str, *, after: datetime) -> Iterator[datetime]:
    for local in CronSim(expression, after.astimezone(ZoneInfo(zone))):
        # From within an hour that the clocks repeat, cronsim offers a set time's first occurrence, which is past.
        if (tick := local.astimezone(UTC)) > after:
            yield (after := tick)


def latest(expression: str, zone: str, *, since: datetime, until: datetime) -> datetime:
    """Return the last tick up to `until`, given that `since` is a tick. The cost does not grow with the gap."""
    back = next(CronSim(expression, until.astimezone(ZoneInfo(zone)), reverse=True), since).astimezone(UTC)
    # Going backwards can step over a tick where the clocks change, so the last stretch is walked forwards.
    known = back if since < back <= until else since
    return max(takewhile(lambda tick: tick <= until, ticks(expression, zone, after=known)), default=known)


def describe(expression: str) -> str:
    return CronSim(expression, datetime.now(UTC)).explain()
