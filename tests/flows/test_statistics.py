"""A flow's statistics, through the API and the page."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from flows.models import Execution
from flows.services import provenance
from flows.statistics import sample
from tests.graphs import asks, graph, line, node, sets
from tests.pages.conftest import visit

OUTCOMES = ("completed", "with_failed_items", "failed", "cancelled", "unfinished")
DIVIDES = sets(x="{{ 1 // n }}")


def statistics(api, flow, query="", **options):
    return api.get(f"/flows/{flow['id']}/statistics?{query}", **options)


def nodes(api, flow):
    return {each["node_id"]: each for each in statistics(api, flow)["sample"]["nodes"]}


def move(execution, at, seconds):
    times = {"created_at": at, "started_at": at, "completed_at": at + timedelta(seconds=seconds)}
    Execution.objects.filter(pk=execution["id"]).update(**times)


def test_each_outcome_is_counted_and_a_member_is_shown_only_their_own(operator, user, outsider):
    each = node("Map", items="{{ ns }}", input={"n": "{{ item }}"}, on_item_error="continue", flow=line(DIVIDES))
    flow = operator.save(line(each, asks()))
    for ns in ([1], [1], [0, 1, 0]):
        operator.answer(operator.run(flow, {"ns": ns}), {"response": "yes"})
    operator.run(flow)
    operator.cancel(operator.run(flow, {"ns": []}))
    user.run(flow, {"ns": []})

    report = statistics(operator, flow)
    assert [report["total"][name] for name in OUTCOMES] == [2, 1, 1, 1, 1]
    assert (report["total"]["executions"], report["total"]["failure_rate"]) == (6, 0.25)
    assert [nodes(operator, flow)["n1"][name] for name in ("visits", "failures", "failed_items")] == [5, 1, 2]
    own = statistics(user, flow, "days=1")
    assert (own["total"]["executions"], own["sample"]["nodes"], len(own["intervals"])) == (1, [], 24)
    statistics(outsider, flow, expect=404)
    assert "Failure rate 25% 1 failed; 1 more had failed items" in visit(operator).get(page_of(flow)).words


def page_of(flow):
    return f"/flows/{flow['id']}/statistics/"


def test_days_are_those_of_the_zone_and_durations_are_ranked_in_each(operator, monkeypatch):
    flow = operator.save(line(DIVIDES))
    midnight = datetime(2030, 3, 31, 22, tzinfo=UTC)  # in Berlin, after a day of 23 hours
    runs = [operator.run(flow, {"n": 1}) for _ in range(5)]
    for run, seconds in zip(runs, (40, 10, 30, 20), strict=False):
        move(run, midnight - timedelta(microseconds=1), seconds)
    move(runs[4], midnight, 500)
    move(operator.run(flow, {"n": 0}), midnight, 9000)
    monkeypatch.setattr(timezone, "now", lambda: midnight + timedelta(hours=9))

    def figures(runs):
        return runs["executions"], runs["median_seconds"], runs["p95_seconds"]

    report = statistics(operator, flow, "days=3&timezone=Europe/Berlin")
    assert list(map(figures, report["intervals"])) == [(0, None, None), (4, 20, 40), (2, 500, 500)]
    assert (figures(report["total"]), report["intervals"][1]["since"]) == ((6, 30, 500), "2030-03-30T23:00:00Z")
    assert [day["executions"] for day in statistics(operator, flow, "days=2")["intervals"]] == [6, 0]


def test_a_node_s_failures_include_those_retried_and_caught_and_a_retry_counts_nothing_twice(operator):
    call = node("SetState", values={"x": "{{ typo }}"}, label="Call", retry={"attempts": 2, "backoff_seconds": 0})
    flow = operator.save(graph("start>call>last>end call:error>last", call=call, last=DIVIDES))
    operator.rested(operator.post(f"/flows/executions/{operator.run(flow, {'n': 0})['id']}/retry"))

    found = nodes(operator, flow)
    counts = {id: [each[name] for name in ("visits", "failures", "retried", "caught")] for id, each in found.items()}
    assert counts == {"start": [1, 0, 0, 0], "call": [1, 2, 1, 1], "last": [2, 2, 0, 0]}
    assert (found["call"]["label"], found["call"]["cause"]["count"]) == ("Call", 2)
    assert "typo" in found["call"]["cause"]["error"]


def test_a_cause_is_taken_only_from_executions_whose_contents_the_member_may_see(operator, user):
    flow = operator.save(line(DIVIDES))
    failed = user.run(flow, {"n": 0})
    provenance.record([failed["id"]], [provenance.owner(user.user.pk)])
    assert nodes(user, flow)["n1"]["cause"]["execution_id"] == failed["id"]
    assert (nodes(operator, flow)["n1"]["failures"], nodes(operator, flow)["n1"]["cause"]) == (1, None)
    assert "You may not see why it failed" in visit(operator).get(page_of(flow)).words


def test_the_time_for_which_children_wait_for_people_is_not_working_time(operator, monkeypatch):
    flow, now = operator.save(line(node("Map", items="{{ [1, 2] }}", concurrency=2, flow=line(asks())))), timezone.now
    paused = operator.until(operator.run(flow), lambda execution: len(execution["waiting"]) == 2)
    monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(hours=1))
    for question in paused["waiting"]:
        operator.answer(paused, {"response": "yes"}, wait_id=question["wait_id"])

    each, whole = nodes(operator, flow)["n1"], statistics(operator, flow)["sample"]
    assert (each["waiting_seconds"], each["working_seconds"]) == pytest.approx((3600, 0), abs=600)
    assert (whole["median_waiting_seconds"], whole["median_working_seconds"]) == pytest.approx((3600, 0), abs=600)


def test_the_sample_stops_short_of_its_limit_of_events(operator, monkeypatch):
    flow = operator.save(line(sets(a=1)))
    runs = [operator.run(flow) for _ in range(3)]
    monkeypatch.setattr(sample, "MAX_EVENTS", 3 * runs[0]["seq"] - 1)
    assert (statistics(operator, flow)["sample"]["executions"], nodes(operator, flow)["n1"]["visits"]) == (2, 2)


def test_a_bad_period_or_zone_is_named(operator):
    flow = operator.save(line())
    for query in ("days=0", "days=367", "timezone=Mars/Olympus", "timezone=Europe", "timezone=/UTC"):
        assert f'"{query.split("=")[0]}" must be' in statistics(operator, flow, query, expect=400)["message"]
    shown = visit(operator).get(f"{page_of(flow)}?timezone=Mars")
    assert (shown.status_code, "The last 30 days are shown instead" in shown.words) == (400, True)
