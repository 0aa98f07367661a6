"""Pausing for people."""

from functools import partial

from tests.api import at_once
from tests.graphs import asks, graph, line, node, sets, visits, when


def send_answer(api, execution, input, **which):
    return api.send("POST", f"/flows/executions/{execution['id']}/input", {"input": input, **which}).status_code


def test_a_question_pauses_the_execution_and_its_answer_is_merged_into_state(operator):
    paused = operator.run(line(asks({"name": "n", "type": "number"}, prompt="How many for {{ who }}?")), {"who": "us"})
    [question] = paused["waiting"]
    assert (paused["status"], paused["node_states"]["n1"]["status"]) == ("paused", "waiting_for_input")
    assert (question["kind"], question["node_id"], question["prompt"]) == ("input", "n1", "How many for us?")
    done = operator.answer(paused, {"n": "12.5"})
    assert (done["output"], done["waiting"]) == ({"who": "us", "n": 12.5}, [])
    assert [event["event"] for event in operator.events(done)] == [
        *("flow_started", "node_started", "node_completed", "node_started", "node_waiting", "flow_paused"),
        *("input_received", "flow_resumed", "node_completed", "node_started", "node_completed", "flow_completed"),
    ]


def test_a_bad_answer_is_refused_by_field_and_the_question_still_waits(operator):
    paused = operator.run(line(asks({"name": "ok", "type": "boolean"})))
    refusal = operator.answer(paused, {"ok": "maybe", "paid": True}, expect=400)
    assert set(refusal["details"]) == {"ok", "paid"}
    assert operator.read(paused) == paused


def test_two_parallel_questions_answered_at_once_both_count(operator):
    flow = operator.save(graph("start>a>join>end start>b>join", a=asks("a"), b=asks("b")))
    for _ in range(5):
        paused = operator.run(flow)
        operator.answer(paused, {"a": "1"}, expect=400)
        replies = at_once(*(partial(send_answer, operator, paused, {name: name}, node_id=name) for name in "ab"))
        done = operator.rested(paused)
        assert (replies, done["output"], visits(done)["join"]) == ([200, 200], {"a": "a", "b": "b"}, 1)


def test_a_question_answered_twice_at_once_takes_one_answer(operator):
    flow = operator.save(line(asks("name")))
    for _ in range(5):
        paused = operator.run(flow)
        replies = at_once(*(partial(send_answer, operator, paused, {"name": name}) for name in "ab"))
        assert sorted(replies) == [200, 409]
        assert operator.rested(paused)["output"] == {"name": "ab"[replies.index(200)]}


def test_each_round_of_a_loop_has_its_own_question(operator):
    flow = graph("start>each:body>ask each:done>end", each=node("Loop", items=[1, 2], collect="said"), ask=asks("said"))
    first = operator.run(flow)
    second = operator.answer(first, {"said": "a"})
    operator.answer(second, {"said": "late"}, wait_id=first["waiting"][0]["wait_id"], expect=409)
    assert operator.answer(second, {"said": "b"})["output"]["each"] == ["a", "b"]


def test_collect_never_repeats_an_answer_from_an_earlier_round(operator):
    each = node("Loop", items=[1, 2], collect="ok | default('not asked')")
    flow = graph("start>each:body>first:true>ask each:done>end", each=each, first=when("item == 1"), ask=asks("ok"))
    assert operator.answer(operator.run(flow), {"ok": "yes"})["output"]["each"] == ["yes", "not asked"]


def test_a_question_can_be_answered_while_another_branch_runs(operator, service):
    flow = graph("start>ask>after>end start>call>end", ask=asks("x"), call=node("Http", url=f"{service.url}/held"))
    asking = operator.until(operator.start(flow), lambda now: now["waiting"] and now["status"] != "pending")
    assert asking["status"] == "running"
    operator.answer(asking, {"x": "1"}, wait=0)
    operator.until(asking, lambda now: visits(now)["after"])
    service.gate.set()
    assert operator.rested(asking)["status"] == "completed"


def test_an_unanswered_question_expires_and_takes_no_late_answer(operator):
    flow = graph("start>ask>end ask:expired>late>end", ask=asks("x", expires_seconds=0.1), late=sets(late=True))
    done = operator.until(operator.start(flow), lambda now: now["completed_at"])
    assert done["output"] == {"late": True}
    operator.answer(done, {"x": "1"}, expect=409)


def test_a_question_that_expires_with_no_edge_for_that_fails_the_execution(operator):
    done = operator.until(operator.start(line(asks(expires_seconds=0))), lambda now: now["completed_at"])
    assert done["status"] == "failed"
    assert '"expired" handle' in done["error"]


def test_a_question_for_a_role_is_theirs_alone_and_shows_them_nothing_else(operator, user, approver, member):
    flow = operator.save(line(asks("ok", prompt="Pay {{ amount }}?", role="finance")))
    paused, finance = user.run(flow, {"amount": 5, "salary": "private"}), member("fay", "finance")
    for api in (user, operator):
        api.answer(paused, {"ok": "y"}, expect=403)
        assert api.get("/flows/questions")["results"] == []
    approver.answer(paused, {"ok": "y"}, expect=404)
    assert [question["prompt"] for question in finance.get("/flows/questions")["results"]] == ["Pay 5?"]
    finance.cancel(paused, expect=403)
    finance.get(f"/flows/executions/{paused['id']}/state?seq=1", expect=403)
    done = finance.answer(paused, {"ok": "y"})
    assert (done["status"], done["withheld"]) == ("completed", True)
    assert "private" in str(user.read(done))
    assert len(finance.events(done)) == len(user.events(done))
    assert "private" not in str([done, finance.events(done)])
    assert user.events(done, "input_received")[0]["data"]["by"] == "fay"


def test_a_question_for_nobody_in_particular_is_its_starters_and_the_operators(operator, user, approver):
    paused = user.run(operator.save(line(asks("ok"))))
    assert [len(api.get("/flows/questions")["results"]) for api in (user, operator, approver)] == [1, 1, 0]
    approver.answer(paused, {"ok": "y"}, expect=404)
    assert user.answer(paused, {"ok": "y"})["status"] == "completed"


def test_a_fields_options_can_come_from_state(operator):
    paused = operator.run(line(asks({"name": "pick", "options": ["{{ choices }}"]})), {"choices": ["a", "b"]})
    assert '"a", "b"' in operator.answer(paused, {"pick": "c"}, expect=400)["message"]
    assert operator.answer(paused, {"pick": "b"})["output"]["pick"] == "b"


def test_the_expense_example_shows_its_approver_every_line_of_a_claim_that_is_merely_large(operator):
    [example] = [each for each in operator.get("/flows/examples")["results"] if each["name"] == "expense-review"]
    lines = [{"what": f"Night {night}", "category": "lodging", "amount": 240} for night in range(1, 7)]
    [question] = operator.run(example["flow_data"], {"employee": "Sam", "lines": lines})["waiting"]
    assert question["prompt"].splitlines()[1:] == [f"- Night {night}: 240" for night in range(1, 7)]
