from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

import pytest

from flows.triggers import cron
from tests.pages.conftest import visit
from tests.triggers.conftest import add


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def after(expression, moment, count=2):
    ticks = cron.ticks(expression, "Europe/Berlin", after=utc(moment))
    return [f"{tick:%d %H:%M}" for tick in islice(ticks, count)]


def test_a_set_time_keeps_to_the_wall_clock():
    assert after("0 9 * * *", "2027-03-27 00:00") == ["27 08:00", "28 07:00"]


def test_a_set_time_that_the_clocks_skip_fires_as_they_jump():
    assert after("15,45 2 * * *", "2027-03-27 12:00") == ["28 01:00", "29 00:15"]


def test_a_set_time_that_the_clocks_repeat_fires_once():
    assert after("30 2 * * *", "2027-10-30 12:00") == ["31 00:30", "01 01:30"]
    assert after("30 2 * * *", "2027-10-31 01:10", 1) == ["01 01:30"]


def test_an_interval_keeps_its_pace_as_the_clocks_change():
    assert after("0 * * * *", "2027-10-30 23:30", 3) == ["31 00:00", "31 01:00", "31 02:00"]
    assert after("0 * * * *", "2027-03-27 23:30", 3) == ["28 00:00", "28 01:00", "28 02:00"]


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2027-03-28"),
        ("Europe/Berlin", "2027-10-31"),
        ("America/Santiago", "2027-04-04"),
        ("America/Santiago", "2027-09-05"),
    ],
)
def test_the_next_and_the_latest_tick_are_the_same_from_wherever_they_are_sought(zone, day):
    for expression in ("30 2 * * *", "0,30 0-3,23 * * *", "*/20 * * * *", "0 0 * * *"):
        every = cron.ticks(expression, zone, after=utc(day) - timedelta(days=3))
        every = list(takewhile(lambda tick: tick < utc(day) + timedelta(days=3), every))
        for minutes in range(-120, 480, 5):
            now = utc(day) + timedelta(minutes=minutes)
            assert next(cron.ticks(expression, zone, after=now)) == min(tick for tick in every if tick > now)
            assert cron.latest(expression, zone, since=every[0], until=now) == max(t for t in every if t <= now)


def test_daily_and_its_kin_stand_for_their_expressions(operator):
    firsts = {"@hourly": "14 11:00", "@daily": "14 22:00", "@MIDNIGHT": "14 22:00", "@weekly": "17 22:00"}
    firsts |= {"@monthly": "31 22:00", "@yearly": "31 23:00", "@annually": "31 23:00"}
    assert {alias: after(alias, "2027-07-14 10:30", 1)[0] for alias in firsts} == firsts
    assert cron.latest("@daily", "UTC", since=utc("2027-07-01"), until=utc("2027-07-09 12:00")) == utc("2027-07-09")
    schedule = add(operator, cron="@daily")
    assert (schedule["cron"], schedule["next_ticks"][0][10:]) == ("@daily", "T00:00:00Z")
    assert "At 00:00 every day" in visit(operator).get(f"/flows/{schedule['flow_id']}/triggers/").words
    assert "workers start and stop" in add(operator, cron="@reboot", expect=400)["message"]
    assert "one of @hourly, @daily" in add(operator, cron="@fortnightly", expect=400)["message"]
