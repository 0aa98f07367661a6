"""The ticks of a cron expression in a time zone. Every time here is in UTC: local ones compare by the wall clock."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from qadra.core.errors import Invalid, did_you_mean

ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * sun",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime"})


def check(expression: str, zone: str) -> None:
    if zone not in zones():
        hint = did_you_mean(zone, zones()) or "; use a name such as Europe/Berlin"
        raise Invalid(message := f'there is no time zone "{zone}"{hint}', details={"timezone": message})
    if _expanded(expression).startswith("@"):
        is_reboot = expression.lower() == "@reboot"
        cause = "means nothing here, since workers start and stop at any time" if is_reboot else "is not a schedule"
        message = f'"{expression}" {cause}; use a cron expression, or one of {", ".join(ALIASES)}'
        raise Invalid(message, details={"cron": message})
    try:
        if next(ticks(expression, zone, after=datetime.now(UTC)), None):
            return
        message = f'the schedule "{expression}" never comes round'
    except CronSimError as error:
        form = 'write minute, hour, day of month, month and day of week, as in "30 9 * * mon-fri"'
        message = f'"{expression}" is not a cron expression ({str(error).lower()}); {form}'
    raise Invalid(message, details={"cron": message})


def ticks(expression: str, zone: str, *, after: datetime) -> Iterator[datetime]:
    for local in CronSim(_expanded(expression), after.astimezone(ZoneInfo(zone))):
        # From within an hour that the clocks repeat, cronsim offers a set time's first occurrence, which is past.
        if (tick := local.astimezone(UTC)) > after:
            yield (after := tick)


def latest(expression: str, zone: str, *, since: datetime, until: datetime) -> datetime:
    """Return the last tick up to `until`, given that `since` is a tick. The cost does not grow with the gap."""
    earlier = CronSim(_expanded(expression), until.astimezone(ZoneInfo(zone)), reverse=True)
    back = next(earlier, since).astimezone(UTC)
    # Going backwards can step over a tick where the clocks change, so the last stretch is walked forwards.
    known = back if since < back <= until else since
    return max(takewhile(lambda tick: tick <= until, ticks(expression, zone, after=known)), default=known)


def describe(expression: str) -> str:
    return CronSim(_expanded(expression), datetime.now(UTC)).explain()


def _expanded(expression: str) -> str:
    return ALIASES.get(expression.lower(), expression)
