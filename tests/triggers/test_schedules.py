from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from flows.triggers import firing, schedules
from flows.triggers.models import Trigger
from tests.api import at_once
from tests.graphs import asks, graph, line, node
from tests.triggers.conftest import add, change, execution_of, firings, started


@pytest.fixture
def clock(operator, monkeypatch):
    """Sets the time of day on 1 June 2040, or so many days later, and lets what is due fire."""
    real, offset = timezone.now, [timedelta()]
    monkeypatch.setattr(timezone, "now", lambda: real() + offset[0])

    def move(time, *, days=0, workers=1):
        offset[0] = datetime.fromisoformat(f"2040-06-01 {time}").replace(tzinfo=UTC) + timedelta(days) - real()
        while Trigger.objects.filter(next_tick__lte=timezone.now()).exists():
            at_once(*[schedules.fire_due] * workers)

    move("00:30")
    return move


def results(member, trigger):
    return [(each["outcome"], each["tick"][8:16]) for each in firings(member, trigger)]


def test_a_tick_starts_one_execution_however_many_workers_look(operator, clock):
    trigger = add(operator, cron="0 9 * * *", timezone="Europe/Berlin", input={"at": "{{ tick }}"})
    assert trigger["next_ticks"][:2] == ["2040-06-01T07:00:00Z", "2040-06-02T07:00:00Z"]
    clock("06:59:50")
    assert not started(operator, trigger)
    clock("07:00:01", workers=6)
    [execution] = started(operator, trigger)
    assert (execution["input"], execution["triggered_by"]) == ({"at": "2040-06-01T09:00:00+02:00"}, "olive")
    assert operator.get(f"/triggers/{trigger['id']}")["last_firing"]["execution_id"] == execution["id"]


def test_of_the_missed_ticks_the_latest_starts_or_none(operator, clock):
    latest, skip = add(operator, cron="0 * * * *"), add(operator, cron="0 * * * *", missed="skip")
    clock("04:20", days=2)
    assert results(operator, latest) == [("missed", "01T01:00"), ("started", "03T04:00")]
    assert results(operator, skip) == [("missed", "01T01:00")]
    clock("08:00:20", days=2)
    assert results(operator, latest)[2:] == [("missed", "03T05:00"), ("started", "03T08:00")]


def test_every_tick_that_is_under_a_minute_late_starts(operator, clock):
    trigger = add(operator, cron="*/20 0 1 * * *", missed="skip")
    clock("01:00:45")
    assert [each["tick"][11:19] for each in firings(operator, trigger)] == ["01:00:00", "01:00:20", "01:00:40"]
    assert len(started(operator, trigger)) == 3


def test_a_crash_while_firing_leaves_the_tick_to_be_taken_again(operator, clock, monkeypatch):
    trigger, fire, crashes = add(operator, cron="0 1 * * *"), firing.fire, [RuntimeError("lost")]

    def crashing(*arguments, **options):
        fired = fire(*arguments, **options)
        if crashes:
            raise crashes.pop()
        return fired

    monkeypatch.setattr(firing, "fire", crashing)
    clock("01:00:01")
    assert not crashes
    assert len(started(operator, trigger)) == len(firings(operator, trigger)) == 1


def test_the_ticks_of_a_pause_are_not_made_up(operator, clock):
    trigger = add(operator, cron="0 * * * *")
    assert change(operator, trigger, is_active=False)["next_ticks"] == []
    clock("03:10")
    change(operator, trigger, is_active=True)
    clock("04:00:01")
    assert results(operator, trigger) == [("started", "01T04:00")]


def test_a_tick_is_skipped_while_the_last_execution_with_its_key_is_unfinished(operator, clock):
    trigger = add(operator, line(asks()), cron="0 * * * *", key="nightly")
    clock("01:00:01")
    clock("02:00:01")
    operator.answer(execution_of(operator, firings(operator, trigger)[0]))
    clock("03:00:01")
    assert [outcome for outcome, _ in results(operator, trigger)] == ["started", "skipped", "started"]


def test_a_tick_that_fails_says_why_and_the_schedule_goes_on(operator, clock):
    trigger = add(operator, cron="0 * * * *")
    operator.call("PATCH", f"/flows/{trigger['flow_id']}", {"is_active": False})
    clock("01:00:01")
    operator.call("PATCH", f"/flows/{trigger['flow_id']}", {"is_active": True})
    clock("02:00:01")
    failed, then = firings(operator, trigger)
    assert (failed["outcome"], then["outcome"]) == ("failed", "started")
    assert "is not active" in failed["message"]


def test_old_firings_are_forgotten_but_for_the_last_and_one_that_holds_a_key(operator, clock):
    trigger = add(operator, line(asks()), cron="0 1,2,3 1 6 *", key="one")
    for hour in "123":
        clock(f"0{hour}:00:01")
    clock("00:00", days=9)
    firing.delete_old()
    assert results(operator, trigger) == [("started", "01T01:00"), ("skipped", "01T03:00")]


def test_a_schedule_that_could_not_work_is_refused_with_the_cause(operator):
    flow = operator.save(graph("start>end", start=node("Start", inputs=[{"name": "region", "default": "eu"}])))
    for fields, cause in [
        ({"cron": "0 25 * * *"}, "bad hour"),
        ({"cron": "daily"}, "wrong number of fields"),
        ({"cron": "0 0 */31 2 1#3"}, "never comes round"),
        ({"timezone": "Europe/Berln"}, 'did you mean "Europe/Berlin"'),
        ({"input": {"regoin": "us"}}, 'did you mean "region"'),
        ({"input": {"region": "{{ body.region }}"}}, "a schedule has only tick"),
        ({"key": "{{ tick"}, '"key"'),
        ({"auth": "hmac"}, "is for a webhook"),
    ]:
        assert cause in add(operator, flow, **{"cron": "0 9 * * *", **fields}, expect=400)["message"]
    assert operator.get(f"/flows/{flow['id']}/triggers")["results"] == []
