"""The service counts every effect, so a step that ran twice shows."""

import pytest

from tests.api import at_once
from tests.graphs import asks, graph, line, node, sets, visits, when
from tests.standins.base import Reply

BROKEN = Reply(status=500)


def posts(service, path, **data):
    return node("Http", url=f"{service.url}/{path}", method="POST", **data)


def retry(api, execution, *, wait=60, expect=201, **body):
    return api.post(f"/flows/executions/{execution['id']}/retry?wait={wait}", body or None, expect=expect)


def fork(api, execution, seq, *, expect=201, **body):
    return api.post(f"/flows/executions/{execution['id']}/fork?wait=60", {"seq": seq, **body}, expect=expect)


def seq_of(api, execution, kind, node_id):
    return next(event["seq"] for event in api.events(execution, kind) if event["data"]["node_id"] == node_id)


def paths(service):
    return [request.path[1:] for request in service.requests]


def keys(service, path):
    return {request.headers["Idempotency-Key"] for request in service.calls(path)}


def redraw(api, flow, flow_data):
    api.call("PATCH", f"/flows/{flow['id']}", {"flow_data": flow_data})


def approve(approver, paused):
    approver.post(f"/approvals/{paused['waiting'][0]['wait_id']}/approve")


def test_a_retry_repeats_only_the_failed_step_and_with_its_idempotency_key(operator, user, service, model):
    flow = operator.save(line(node("LLM", prompt="Hi"), posts(service, "a"), posts(service, "b"), posts(service, "c")))
    service.replies["/b"] = [BROKEN]
    failed = user.run(flow)
    history = user.events(failed)
    done = retry(user, failed)
    assert (done["status"], paths(service), len(model.requests)) == ("completed", ["a", "b", "b", "c"], 1)
    assert len(keys(service, "/b")) == 1
    assert done["output"]["n1"] == "A reply from the model."
    assert (failed["usage"]["total_tokens"], done["usage"]["total_tokens"]) == (18, 0)
    assert (done["origin_id"], done["origin_kind"]) == (failed["id"], "retry")

    after = user.read(failed)
    assert [link["id"] for link in after["derived"]] == [done["id"]]
    assert ({**after, "derived": []}, user.events(failed)) == (failed, history)


def test_a_failure_is_retried_once_however_many_ask(operator, service):
    service.replies["/a"] = [BROKEN] * 2
    failed = operator.run(line(posts(service, "a")))
    again = retry(operator, failed)
    path = f"/flows/executions/{again['id']}/retry?wait=60"
    assert sorted(at_once(*[lambda: operator.send("POST", path).status_code] * 3)) == [201, 409, 409]
    assert retry(operator, failed, expect=409)["code"] == "already_retried"
    assert len(service.requests) == 3


def test_only_a_failed_root_that_one_may_run_is_retried(operator, user, outsider):
    assert retry(operator, operator.run(line()), expect=409)["code"] == "not_failed"
    flow = operator.save(line(node("SubFlow", flow=graph("start>no", no=node("Fail")))))
    failed = user.run(flow)
    [child] = user.get(f"/flows/executions?parent={failed['id']}")["results"]
    assert failed["id"] in retry(user, child, expect=409)["message"]
    retry(outsider, failed, expect=404)
    fork(user, failed, 1, expect=403)
    operator.call("PATCH", f"/flows/{flow['id']}", {"run_roles": ["finance"]})
    retry(user, failed, expect=403)
    fork(operator, failed, 1, expect=403)


def test_a_retry_takes_over_finished_children_and_the_finished_steps_of_the_rest(operator, service):
    inner = line(
        posts(service, "a{{ item }}"),
        node("SubFlow", flow=line(posts(service, "b{{ n }}")), input={"n": "{{ item }}"}),
        output={"n": "{{ item }}"},
    )
    service.replies["/b2"] = [BROKEN] * 2
    failed = operator.run(line(node("Map", items="[1, 2, 3]", flow=inner, concurrency=1)))
    done = retry(operator, retry(operator, failed))
    assert done["output"]["n1"] == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert paths(service) == ["a1", "b1", "a2", "b2", "b2", "b2", "a3", "b3"]
    assert len(keys(service, "/b2")) == 1


def test_branches_that_the_failure_cancelled_go_on(operator, service):
    nodes = {"ask": asks("name"), "slow": posts(service, "held"), "bad": posts(service, "bad?sleep=0.2")}
    service.replies["/bad"] = [BROKEN]
    failed = operator.run(graph("start>ask>end start>slow>end start>bad>end", **nodes))
    service.gate.set()
    done = operator.answer(retry(operator, failed), {"name": "Ann"})
    assert (done["status"], set(visits(done).values()), len(keys(service, "/held"))) == ("completed", {1}, 1)


def test_a_fix_to_a_node_in_a_loop_keeps_the_rounds_before_it(operator, service):
    def drawn(share):
        nodes = {"each": node("Loop", items="[2, 0, 1]", collect="share"), "call": posts(service, "{{ item }}")}
        return graph("start>each each:body>call>divide each:done>end", divide=sets(share=share), **nodes)

    failed = operator.run(flow := operator.save(drawn("{{ 4 // item }}")))
    redraw(operator, flow, drawn("{{ 4 // item if item else 0 }}"))
    assert retry(operator, failed)["status"] == "failed"
    done = retry(operator, failed, latest=True)
    assert (done["output"]["each"], done["flow_version"], paths(service)) == ([2, 0, 4], 2, ["2", "0", "1"])


def test_a_fix_may_add_a_node_before_the_failed_one_or_be_in_a_child(operator, service):
    def child(edges):
        return graph(edges, a=posts(service, "a"), use=sets(y="{{ x }}"), mend=sets(x=1))

    inner = operator.save(child("start>a>use>end"))
    failed = operator.run(line(node("SubFlow", flow=inner["name"])))
    redraw(operator, inner, child("start>a>mend>use>end"))
    assert (retry(operator, failed, latest=True)["output"]["n1"]["y"], paths(service)) == (1, ["a"])


def test_a_fix_holds_for_an_item_that_had_got_past_the_failed_node(operator, service):
    def drawn(share):
        steps = posts(service, "{{ 'a' if item else 'held-a' }}"), sets(share=share), posts(service, "b")
        return line(node("Map", items="[2, 0]", flow=line(*steps, asks(), output={"share": "{{ share }}"})))

    started = operator.start(flow := operator.save(drawn("{{ 4 // item }}")))
    operator.until(started, lambda now: now["waiting"])
    service.gate.set()
    failed = operator.rested(started)
    redraw(operator, flow, drawn("{{ item }}"))
    assert len(retry(operator, failed, latest=True)["waiting"]) == 2
    assert sorted(paths(service)) == ["a", "b", "b", "held-a"]


@pytest.mark.parametrize(
    ("edges", "a", "why"),
    [
        ("start>a>bad", sets(x=2), 'its "values" has been changed'),
        ("start>bad", None, "has been removed"),
        ("start>new>a>bad", sets(x=1), 'it goes to "new" first'),
    ],
)
def test_a_flow_that_no_longer_fits_what_ran_says_why(operator, edges, a, why):
    failed = operator.run(flow := operator.save(graph("start>a>bad", a=sets(x=1), bad=node("Fail"))))
    redraw(operator, flow, graph(edges, bad=node("End"), **({"a": a} if a else {})))
    refusal = retry(operator, failed, latest=True, expect=409)
    assert (why in refusal["message"], refusal["details"]) == (True, {"node_id": "a"})


def test_a_fork_goes_on_with_edited_state_and_keys_of_its_own(operator, service):
    nodes = {name: posts(service, name) for name in ("first", "large", "last")}
    drawn = graph("start>first>check check:true>large>last check:false>last>end", check=when("n > 10"), **nodes)
    done = operator.run(drawn, {"n": 1, "note": "x"})
    forked = fork(operator, done, seq_of(operator, done, "node_started", "check"), state={"n": 11}, unset=["note"])
    assert (forked["output"]["n"], "note" in forked["output"]) == (11, False)
    assert (paths(service), len(keys(service, "/last"))) == (["first", "last", "large", "last"], 2)
    assert operator.read(done)["output"] == done["output"]
    assert "seq" in fork(operator, done, done["seq"] + 1, expect=400)["message"]
    assert "reserved" in fork(operator, done, 1, state={"qadra": 1}, expect=400)["message"]


def test_a_fork_from_every_event_ends_as_the_original_did(operator):
    nodes = {
        "each": node("Loop", items="[1, 2]", collect="all"),
        "all": node("Map", items="[item, 5]", flow=line(sets(n="{{ item * 2 }}"))),
        "nap": node("Wait", seconds=0.01),
        "bad": sets(x="{{ nothing }}"),
        "end": node("End", output={"all": "{{ each }}"}, stop=True),
    }
    done = operator.run(graph("start>each each:body>all each:done>end start>nap>bad bad:error>end", **nodes))
    assert [[child["n"] for child in children] for children in done["output"]["all"]] == [[2, 10], [4, 10]]
    for seq in range(1, done["seq"] + 1):
        forked = fork(operator, done, seq)
        assert (forked["output"], visits(forked)) == (done["output"], visits(done)), seq


@pytest.fixture
def signed(operator, user, approver, service):
    """A payment that was signed off, and then failed."""

    def drawn(**pay):
        nodes = {"quote": posts(service, "quote"), "sign": node("Approval", message="Pay {{ n }}?")}
        return graph("start>quote>sign:approved>pay>end", pay=posts(service, "pay", **pay), **nodes)

    service.replies["/pay"] = [BROKEN]
    approve(approver, paused := user.run(flow := operator.save(drawn()), {"n": 5}))
    return user.rested(paused), lambda **pay: redraw(operator, flow, drawn(**pay))


def test_what_goes_on_unchanged_keeps_its_sign_off_its_starter_and_its_keys(operator, service, signed):
    failed, edit = signed
    edit(label="Pay it")
    forked = fork(operator, failed, failed["seq"], state={"n": 5})
    for done in (forked, retry(operator, failed, latest=True)):
        assert (done["status"], done["triggered_by"]) == ("completed", "uma")
    assert len(keys(service, "/pay")) == 1


def test_edited_state_or_an_edited_flow_is_signed_again(operator, service, signed):
    failed, edit = signed
    forked = fork(operator, failed, failed["seq"], state={"n": 5000})
    edit(json={"to": "me"})
    retried = retry(operator, failed, latest=True)
    assert [each["waiting"][0]["prompt"] for each in (forked, retried)] == ["Pay 5000?", "Pay 5?"]
    assert (forked["triggered_by"], retried["triggered_by"]) == ("olive", "olive")
    assert operator.events(forked, "flow_derived")[0]["data"]["asks_again"] == "sign"
    assert paths(service) == ["quote", "pay"]


def test_a_role_bound_answer_in_a_child_is_asked_again_but_an_ordinary_one_is_not(operator, approver):
    inner = line(asks("ok", prompt="Pay {{ n }}?", role="approver"))
    paused = operator.run(line(asks("why"), node("SubFlow", flow=inner, input={"n": "{{ n }}"})), {"n": 5})
    approver.answer(operator.answer(paused, {"why": "rent"}), {"ok": "yes"})
    done = operator.rested(paused)
    for state, prompt in ({"n": 9}, "Pay 9?"), ({"other": 1}, "Pay 5?"):
        assert [each["prompt"] for each in fork(operator, done, done["seq"], state=state)["waiting"]] == [prompt]
