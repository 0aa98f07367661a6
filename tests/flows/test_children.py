"""SubFlow and Map."""

from functools import partial

from flows.models import Head
from tests.api import at_once
from tests.graphs import asks, graph, line, node, sets, when

DOUBLE = line(output={"twice": "{{ item * 2 }}"})
FAILS_ON_2 = graph("start>two:true>no two:false>end", two=when("item == 2"), no=node("Fail", message="not two"))


def children(api, parent):
    return api.get(f"/flows/executions?parent={parent['id']}")["results"]


def test_a_subflow_gives_its_childs_output(operator):
    operator.save(DOUBLE, name="double", run_roles=[])
    done = operator.run(line(node("SubFlow", flow="double", input={"item": "{{ n }}"})), {"n": 4})
    [child] = children(operator, done)
    assert done["output"]["n1"] == child["output"] == {"twice": 8}
    assert (child["input"], child["triggered_by"], child["request_id"]) == ({"item": 4}, "olive", done["request_id"])


def test_a_map_gives_its_outputs_in_item_order(operator):
    slower_first = line(node("Wait", seconds="{{ (3 - index) * 0.05 }}"), output={"item": "{{ item }}"})
    flow = operator.save(line(node("Map", items="list", flow=slower_first)))
    assert operator.run(flow, {"list": list("abc")})["output"]["n1"] == [{"item": item} for item in "abc"]
    assert operator.run(flow, {"list": []})["output"]["n1"] == []


def test_a_childs_failure_is_part_of_its_parents(operator):
    done = operator.run(line(node("Map", items=[1, 2, 3], flow=FAILS_ON_2)))
    assert done["error"] == 'node "n1": the child for item 1 failed: node "no": not two'
    assert not Head.objects.exists()


def test_a_map_can_go_on_past_a_failed_item(operator):
    done = operator.run(line(node("Map", items=[1, 2], flow=FAILS_ON_2, on_item_error="continue")))
    assert done["output"]["n1"] == [{"item": 1, "index": 0}, None]


def test_a_missing_flow_is_named_with_the_nearest(operator):
    operator.save(DOUBLE, name="double")
    assert 'did you mean "double"' in operator.run(line(node("SubFlow", flow="duble")))["error"]


def test_a_grandchilds_question_is_answered_on_the_root_and_no_step_runs_again(operator, service):
    inner = line(node("Http", url=f"{service.url}/effect"), asks("name"), output={"name": "{{ name }}"})
    paused = operator.run(line(node("SubFlow", flow=line(node("SubFlow", flow=inner)))))
    assert (paused["status"], len(paused["waiting"])) == ("paused", 1)
    assert operator.answer(paused, {"name": "Ann"}, wait=0)["status"] != "paused"
    assert operator.rested(paused)["output"] == {"n1": {"n1": {"name": "Ann"}}}
    assert len(service.requests) == 1


def test_each_child_of_a_map_has_its_own_answer(operator):
    inner = line(asks("said", prompt="{{ item }}"), output={"said": "{{ said }}"})
    now = operator.run(line(node("Map", items=list("abc"), flow=inner, concurrency=2)))
    assert [question["prompt"] for question in now["waiting"]] == ["a", "b"]
    while now["waiting"]:
        question = now["waiting"][-1]
        now = operator.answer(now, {"said": question["prompt"].upper()}, wait_id=question["wait_id"])
    assert now["output"]["n1"] == [{"said": said} for said in "ABC"]


def test_maps_whose_children_all_end_at_once_never_hang(operator):
    flow = operator.save(line(node("Map", items="range(6) | list", flow=DOUBLE)))
    started = [operator.start(flow) for _ in range(25)]
    for execution in started:
        assert operator.rested(execution)["output"]["n1"] == [{"twice": n * 2} for n in range(6)]


def test_an_answer_and_a_cancel_at_the_same_moment_never_deadlock(operator):
    nested = line(node("SubFlow", flow=line(node("SubFlow", flow=line(asks(), asks())))))
    flow = operator.save(nested)
    for _ in range(12):
        url = f"/flows/executions/{(paused := operator.run(flow))['id']}"
        answer, cancel = at_once(*(partial(operator.send, "POST", f"{url}/{act}") for act in ("input", "cancel")))
        assert (answer.status_code in (200, 409), cancel.status_code) == (True, 200)
        assert operator.read(paused)["status"] == "cancelled"
    assert not Head.objects.exists()


def test_cancelling_a_child_fails_its_parent(operator):
    paused = operator.run(line(node("SubFlow", flow=line(asks()))))
    operator.cancel(children(operator, paused)[0])
    assert "was cancelled" in operator.rested(paused)["error"]


def test_every_item_of_a_map_runs_the_version_that_it_began_with(operator):
    inner = operator.save(line(asks(), sets(version=1), output={"v": "{{ version }}"}), name="inner")
    paused = operator.run(line(node("Map", items=[1, 2], flow="inner", concurrency=1)))
    operator.call("PATCH", f"/flows/{inner['id']}", {"flow_data": line(output={"v": 2})})
    assert operator.answer(operator.answer(paused))["output"]["n1"] == [{"v": 1}, {"v": 1}]


def test_every_item_of_a_map_sees_the_state_that_it_began_with(operator):
    each = node("Map", items=[1, 2], flow=line(asks()), input={"rate": "{{ rate }}"}, concurrency=1)
    paused = operator.run(graph("start>each>end start>a>b>end", each=each, b=sets(rate=2)), {"rate": 1})
    assert operator.answer(operator.answer(paused))["output"]["each"] == [{"rate": 1}, {"rate": 1}]


def test_a_subflows_timeout_cancels_its_paused_child(operator):
    flow = graph("start>sub>end sub:error>end", sub=node("SubFlow", flow=line(asks()), timeout_seconds=1.5))
    done = operator.until(operator.start(flow), lambda now: now["completed_at"])
    assert "timed out" in done["output"]["error"]["message"]
    assert [child["status"] for child in children(operator, done)] == ["cancelled"]
