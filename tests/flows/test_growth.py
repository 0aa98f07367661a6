"""What is stored and sent grows no faster than the job."""

import gc
import json
import random
from urllib.parse import urlsplit

import pytest

from flows.engine import changes, events
from flows.engine.writer import JournalWriter
from flows.models import Entry, Execution, Flow
from flows.services import catalog, erasing
from qadra.core import jsonvalues
from tests.graphs import asks, graph, line, node, sets
from tests.services import eventually

ENTRY = "x" * 500


def appending(rounds, *after):
    each, add = node("Loop", items=f"range({rounds}) | list"), sets(log="{{ log + [entry ~ item] }}")
    later = {f"n{place}": each for place, each in enumerate(after)}
    return graph(f"start>each:body>add each:done>{'>'.join([*later, 'end'])}", each=each, add=add, **later)


def log_after(rounds):
    return [f"{ENTRY}{number}" for number in range(rounds)]


@pytest.fixture
def appended(operator):
    return operator.run(appending(60), {"log": [], "entry": ENTRY})


def logs_in(found):
    return [event["data"]["writes"]["log"] for event in found if "log" in event["data"].get("writes", ())]


def test_a_growing_list_is_stored_by_what_it_gains_and_read_whole(operator, appended):
    stored = Entry.objects.filter(event="node_completed").values_list("data", flat=True)
    assert sum(len(json.dumps(data)) for data in stored if data["node_id"] == "add") < 2 * 60 * len(ENTRY)
    found = operator.events(appended)
    assert logs_in(found) == [log_after(rounds) for rounds in range(1, 61)]
    assert not any("changes" in event["data"] for event in found)
    seq = [event["seq"] for event in found if logs_in([event])][39]
    assert operator.get(f"/flows/executions/{appended['id']}/state?seq={seq}")["state"]["log"] == log_after(40)


def test_pages_of_events_add_up_to_the_whole_list(operator, appended):
    pages = [operator.get(f"/flows/executions/{appended['id']}/events?limit=100")]
    while pages[-1]["next"]:
        pages.append(operator.get(f"/flows/executions/{appended['id']}/events?{urlsplit(pages[-1]['next']).query}"))
    assert [len(page["results"]) for page in pages] == [100, 100, appended["seq"] - 200]
    assert [event for page in pages for event in page["results"]] == operator.events(appended)


def test_brief_events_name_the_large_values_that_they_leave_out(operator, appended):
    brief = operator.get(f"/flows/executions/{appended['id']}/events?detail=brief")["results"]
    for short, whole in zip(brief, operator.events(appended), strict=True):
        kept = {key: value for key, value in whole["data"].items() if key not in short.get("left_out", ())}
        assert short["data"] == kept
    assert (len(logs_in(brief)), brief[-2]["left_out"]) == (2, ["output"])


def test_a_fork_and_a_pause_go_on_from_a_list_that_was_stored_as_changes(operator):
    paused = operator.run(appending(10, asks(), sets(log="{{ log + ['last'] }}")), {"log": [], "entry": ENTRY})
    fork = operator.post(f"/flows/executions/{paused['id']}/fork?wait=60", {"seq": 30})
    assert [operator.answer(each)["output"]["log"] for each in (paused, fork)] == [[*log_after(10), "last"]] * 2


def test_a_retry_of_failed_items_keeps_a_change_to_what_a_dropped_step_wrote(operator):
    failing = node("Map", items=[1], flow=line(sets(a="{{ missing }}")), on_item_error="continue")
    steps = {"dropped": sets(log="{{ [entry * 4] }}"), "ask": asks(), "kept": sets(log="{{ log + ['kept'] }}")}
    flow = graph("start>items>dropped>end start>ask>kept>end", items=failing, **steps)
    done = operator.answer(operator.run(flow, {"log": [], "entry": ENTRY}))
    retry = operator.post(f"/flows/executions/{done['id']}/retry?wait=60", {"failed_items": True})
    assert logs_in(operator.events(retry))[0] == done["output"]["log"] == [ENTRY * 4, "kept"]


def test_any_write_comes_back_exactly():
    chance, shortened = random.Random(1), 0

    def value(depth):
        kinds = [1, 1.0, True, None, "é" * chance.choice([1, 1200]), {"a": 1, "b": 2}, {"b": 2, "a": 1}]
        if depth and chance.random() < 0.7:
            items = [value(depth - 1) for _ in range(chance.randrange(6))]
            return items if chance.random() < 0.5 else {f"k{place}": item for place, item in enumerate(items)}
        return chance.choice(kinds)

    def edited(old):
        if isinstance(old, dict) and chance.random() < 0.9:
            kept = {key: edited(item) if chance.random() < 0.4 else item for key, item in old.items()}
            return chance.choice([kept, kept | {"new": value(1)}, dict(reversed(kept.items()))])
        if isinstance(old, list | str) and chance.random() < 0.9:
            more = [value(1)] if isinstance(old, list) else "more"
            return chance.choice([old, old + more, more + old, old[:-1], old[:-1] + more, old[1:]])
        return value(1)

    for _ in range(2000):
        state = {"key": value(3)}
        writes = {"key": edited(state["key"]), "other": 1}
        event = changes.shortened(events.NodeCompleted(node_id="n", visit=1, handle=None, writes=writes), state)
        stored = events.read(event.name, json.loads(jsonvalues.dumps(event.data())))
        assert jsonvalues.dumps(changes.writes_of(stored, state)) == jsonvalues.dumps(writes)
        shortened += bool(event.changes)
    assert shortened > 300


def test_the_rail_on_a_journals_size_counts_across_a_pause(operator, rails):
    rails(journal_bytes=50_000)
    fills = [sets(**{name: "{{ entry * 60 }}"}) for name in "ab"]
    paused = operator.run(line(fills[0], asks(), fills[1], sets(), output={}), {"entry": ENTRY})
    failed = operator.answer(paused)
    assert (paused["status"], failed["error_code"]) == ("paused", "rail_journal_bytes")
    assert "QADRA_MAX_JOURNAL_BYTES" in failed["error"]


def test_children_store_no_graph_and_still_show_the_one_that_they_ran(operator):
    saved = operator.save(line(sets(version=1)), name="saved")
    inner = line(node("SubFlow", flow=(innermost := line(node("SubFlow", flow="saved")))))
    operator.run(line(node("Map", items=[1, 2], flow={"flow_data": inner})))
    operator.call("PATCH", f"/flows/{saved['id']}", {"flow_data": line(sets(version=2))})
    children = Execution.objects.exclude(parent=None)
    assert [child.flow_snapshot for child in children] == [{}] * 6
    for child in children:
        wanted = [inner, innermost, saved["flow_data"]][len(child.lineage) - 1]
        assert operator.read({"id": child.id})["flow_snapshot"] == wanted


def test_an_execution_that_made_a_call_is_freed_without_the_collector(operator, service):
    def writers():
        return sum(type(each) is JournalWriter for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = writers()
        assert operator.run(line(node("Http", url=service.url)))["status"] == "completed"
        eventually(lambda: writers() <= before, 10)
    finally:
        gc.enable()


def test_a_demo_query_cannot_make_rows_of_any_width(operator):
    def selecting(columns):
        sql = f"SELECT {', '.join(['hex(randomblob(4000000))'] * columns)} FROM orders"
        return operator.run(line(node("Tool", tool="sql_query", target="demo", arguments={"sql": sql})))

    assert (selecting(8)["output"]["n1"]["rows"], "too big" in selecting(100)["error"]) == ([], True)


def test_a_list_of_large_executions_comes_whole_in_parts(operator):
    flow = operator.save(line())
    texts = [letter * 400_000 for letter in "abcd"]
    for text in texts:
        operator.run(flow, {"text": text})
    page = operator.get("/flows/executions?limit=3")
    assert ([row["input"]["text"] for row in page["results"]], bool(page["next"])) == (texts[:0:-1], True)


def test_a_brief_list_of_flows_lacks_only_their_graphs(operator):
    operator.save(line())
    [whole], [brief] = (operator.get(f"/flows?detail={detail}")["results"] for detail in ("full", "brief"))
    assert (whole.pop("flow_data"), whole) == (line(), brief)


def test_many_questions_are_answered_without_listing_the_others(operator):
    asking = operator.run(line(node("Map", items="range(60) | list", concurrency=60, flow=line(asks())), output={}))
    for question in operator.until(asking, lambda now: len(now["waiting"]) == 60)["waiting"]:
        path = f"/flows/executions/{asking['id']}/input?detail=none"
        assert operator.post(path, {"wait_id": question["wait_id"]}, expect=204) is None
    assert operator.until(asking, lambda now: now["completed_at"])["status"] == "completed"


def test_a_flow_with_many_executions_is_deleted_in_batches(operator, monkeypatch):
    monkeypatch.setattr(erasing, "BATCH", 2)
    kept = operator.run(line())
    flow = operator.save(line(node("Map", items=[1, 2, 3], flow=line(node("SubFlow", flow=line())))))
    for _ in range(3):
        operator.run(flow)
    operator.call("DELETE", f"/flows/{flow['id']}", expect=204)
    assert [str(row.id) for row in Execution.objects.all()] == [kept["id"]]
    assert (Flow.objects.count(), Entry.objects.count()) == (1, kept["seq"])


def test_a_large_flow_loses_nothing_if_it_is_started_just_before_its_deletion_has_the_lock(operator, monkeypatch):
    monkeypatch.setattr(erasing, "BATCH", 2)
    flow, require_unused = operator.save(line(asks())), catalog._require_unused
    for _ in range(3):
        operator.cancel(operator.run(flow))

    def check_and_then_start(row):
        require_unused(row)
        monkeypatch.setattr(catalog, "_require_unused", require_unused)
        operator.run(flow)

    monkeypatch.setattr(catalog, "_require_unused", check_and_then_start)
    assert "has an unfinished execution" in operator.call("DELETE", f"/flows/{flow['id']}", expect=409)["message"]
    assert (Execution.objects.count(), Flow.objects.get().is_active) == (4, True)
