"""Maps of many items: places that paused children free, failed items, and running those again."""

from flows.engine import leases
from tests.graphs import asks, graph, line, node, sets, when
from tests.services import eventually

FAILS_ON_ODD = graph("start>odd:true>no odd:false>end", odd=when("item % 2 == 1"), no=node("Fail", message="odd"))


def batch(flow, items="items", **options):
    return node("Map", items=items, flow=flow, on_item_error="continue", **options)


def failed_items(api, execution, query=""):
    return api.get(f"/flows/executions/{execution['id']}/failed-items{query}")["results"]


def test_a_child_that_waits_for_a_person_frees_its_place_however_deep_it_asks(operator):
    inner = line(node("SubFlow", flow=line(asks())), output={"item": "{{ item }}"})
    now = operator.run(line(batch(inner, [0, 1, 2, 3, 4], concurrency=2, count_paused=False)))
    assert (now["status"], len(now["waiting"])) == ("paused", 5)
    for question in now["waiting"]:
        operator.answer(now, wait_id=question["wait_id"], wait=0)
    assert operator.until(now, lambda now: now["output"])["output"]["n1"] == [{"item": n} for n in range(5)]


def test_a_child_that_waits_for_a_timer_keeps_its_place(operator):
    inner = graph(
        "start>first:true>sleep>end first:false>ask>end",
        first=when("index"),
        ask=asks(),
        sleep=node("Wait", seconds=60),
    )
    started = operator.start(line(batch(inner, [0, 1, 2], concurrency=1, count_paused=False)))
    eventually(lambda: len(operator.events(started, "child_started")) == 2 and not leases.held())
    operator.answer(started, wait=0)
    eventually(lambda: operator.events(started, "child_finished") and not leases.held())
    assert len(operator.events(started, "child_started")) == 2


def test_the_errors_key_gets_each_failed_item_in_order(operator):
    slower_first = line(
        node("Wait", seconds="{{ (4 - index) * 0.03 }}"),
        node("SubFlow", flow=FAILS_ON_ODD, input={"item": "{{ item }}"}),
    )
    flow = operator.save(line(batch(slower_first, errors_key="failures")))
    done = operator.run(flow, {"items": [1, 2, 3]})
    error = 'node "n2": its child failed: node "no": odd'
    assert done["output"]["failures"] == [{"index": 0, "error": error}, {"index": 2, "error": error}]
    assert (done["status"], done["failed_items"]) == ("completed", 2)
    assert operator.run(flow, {"items": [2]})["output"]["failures"] == []
    operator.post(f"/flows/executions/{done['id']}/save-test")
    assert operator.post(f"/flows/{flow['id']}/test")["passed"]


def test_the_errors_key_is_checked_as_a_key_that_the_map_writes(operator):
    def problems(flow):
        return [problem["message"] for problem in operator.save(flow)["problems"]]

    assert "is where its outputs go" in problems(line(batch(FAILS_ON_ODD, errors_key="n1")))[0]
    both = graph("start>a>end start>b>end", a=batch(FAILS_ON_ODD, errors_key="bad"), b=sets(bad=1))
    assert 'both write "bad"' in problems(both)[0]
