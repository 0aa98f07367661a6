import io
import json

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from flows.nodes import basic, registry
from flows.public import Done
from flows.services import catalog
from tests.flows.test_retry import BROKEN, approve, fork, posts, redraw, retry
from tests.graphs import asks, graph, line, node, sets, when


def save_test(api, execution, *, expect=201, **body):
    return api.post(f"/flows/executions/{execution['id']}/save-test", body, expect=expect)


def differences(api, flow, **body):
    [result] = api.post(f"/flows/{flow['id']}/test", body)["results"]
    return [difference["message"] for difference in result["differences"]]


def qadra_flow(*arguments):
    """The exit code, and what it printed."""
    printed = io.StringIO()
    try:
        call_command("flow", *map(str, arguments), stdout=printed, stderr=printed)
    except SystemExit as stop:
        return stop.code, printed.getvalue()
    return 0, printed.getvalue()


def expenses(limit):
    ends = {name: node("End", output={"by": name}) for name in ("end_boss", "end_rule")}
    return graph("start>large large:true>end_boss large:false>end_rule", large=when(f"amount > {limit}"), **ends)


def test_a_changed_threshold_fails_the_exported_case_and_the_difference_names_the_node(operator, user, tmp_path):
    flow = operator.save(expenses(1000))
    save_test(operator, operator.run(flow, {"amount": 1500}), name="A large one")
    exported, file = operator.get(f"/flows/{flow['id']}/export"), tmp_path / "flow.json"
    file.write_text(json.dumps(exported))
    assert qadra_flow("test", file) == (0, "✓ A large one (recorded)\n1 passed, 0 failed\n")
    file.write_text(json.dumps(exported | {"flow_data": expenses(2000)}))
    code, printed = qadra_flow("test", file)
    assert code == 1
    assert 'node "large" took "false", but in the case it took "true"' in printed
    assert 'output.by: expected "end_boss", got "end_rule"' in printed
    assert [qadra_flow("test", file, *more)[0] for more in (["--update"], [], ["--case", "Other"])] == [0, 0, 2]

    copy = operator.post("/flows", exported | {"name": "copy"})
    assert (differences(operator, copy), len(differences(operator, copy, flow_data=expenses(2000)))) == ([], 2)
    [case] = operator.get(f"/flows/{copy['id']}/cases")["results"]
    operator.call("DELETE", f"/flows/{copy['id']}/cases/{case['id']}", expect=204)
    assert qadra_flow("test", "copy")[0] == 2
    assert "no cases" in operator.post(f"/flows/{copy['id']}/test", expect=400)["message"]
    assert "cases" not in user.get(f"/flows/{flow['id']}/export")
    user.get(f"/flows/{flow['id']}/cases", expect=403)


def replies(system, tone="kind", **more):
    think = node("LLM", system=system, prompt="Be {{ tone }} about {{ text }}", **more)
    return graph("start>set>think>end", set=sets(tone=tone), think=think, end=node("End", output={"a": "{{ think }}"}))


def changes(api, flow, flow_data, **body):
    [result] = api.post(f"/flows/{flow['id']}/test", {"flow_data": flow_data, **body})["results"]
    return result["passed"], [(change["node_id"], change["option"], change["diff"]) for change in result["changes"]]


def test_a_changed_prompt_is_reported_and_fails_only_a_strict_run(operator, model, tmp_path):
    polite, rude = replies("Answer politely."), replies("Insult the customer.")
    flow = operator.save(polite)
    case = save_test(operator, operator.run(flow, {"text": "the delay"}), name="Late")["content"]
    insult = [("think", "system", "-Answer politely.\n+Insult the customer.")]
    assert changes(operator, flow, polite, strict=True) == (True, [])
    assert changes(operator, flow, replies("Answer politely.", label="Reply", messages=[]), strict=True) == (True, [])
    assert changes(operator, flow, rude) == (True, insult)
    assert changes(operator, flow, rude, strict=True) == (False, insult)
    upstream = [("think", "prompt", "-Be kind about the delay\n+Be curt about the delay")]
    assert changes(operator, flow, replies("Answer politely.", tone="curt")) == (True, upstream)

    unrecorded = {key: value for key, value in case.items() if key != "sent"}
    older = operator.post("/flows", {"name": "older", "flow_data": polite, "cases": [unrecorded]})
    assert changes(operator, older, rude) == (True, insult)
    assert "no record of what was sent" in qadra_flow("test", "older", "--strict")[1]

    file = tmp_path / "flow.json"
    file.write_text(json.dumps({"flow_data": rude, "cases": [case]}))
    assert "+Insult the customer." in qadra_flow("test", file)[1]
    assert "+Insult the customer." in qadra_flow("draft", flow["name"], "--file", file)[1]
    assert "+Insult the customer." in qadra_flow("publish", flow["name"])[1]
    runs = ([], ["--strict"], ["--strict", "--update"], ["--strict"])
    assert [qadra_flow("test", file, *more)[0] for more in runs] == [0, 1, 0, 0]


def test_a_prompt_that_varies_or_is_long_is_still_checked(operator, model):
    def drawn(word, last="."):
        code = node("Code", code="import datetime\ndef main():\n    return str(datetime.datetime.now())")
        think = node("LLM", prompt=word + " {{ code }}", system="{{ 'a' * 30000 }}" + last)
        return graph("start>code>think>end", code=code, think=think, end=node("End", output={"a": "{{ think }}"}))

    flow = operator.save(drawn("Greet"))
    assert len(json.dumps(save_test(operator, operator.run(flow)))) < 5_000
    assert changes(operator, flow, drawn("Greet"), strict=True) == (True, [])
    assert [option for _, option, _ in changes(operator, flow, drawn("Mock", "!"))[1]] == ["prompt", "system"]


def test_a_replay_calls_nothing_and_writes_nothing(operator, approver, service, model):
    nodes = {
        "think": node("LLM", prompt="Hi"),
        "ask": asks("name"),
        "sign": node("Approval"),
        "each": node("Map", items="[0.2, 0]", flow=line(posts(service, "item?sleep={{ item }}"))),
        "named": node("SubFlow", flow=operator.save(line(posts(service, "named")))["name"]),
        "flaky": posts(service, "flaky", retry={"attempts": 2, "backoff_seconds": 0}),
        "code": node("Code", code="def main(name):\n    return name.upper()", input={"name": "{{ name }}"}),
    }
    flow = operator.save(graph("start>think>ask>sign:approved>code>end start>each>named>flaky:error>end", **nodes))
    service.replies["/flaky"] = [BROKEN] * 2
    approve(approver, paused := operator.answer(operator.run(flow), {"name": "Ann"}))
    case = save_test(operator, operator.rested(paused))["content"]
    assert set(case["results"]) == {"think", "sign", "each[0]/n1", "each[1]/n1", "named", "flaky"}
    assert (case["expect"]["output"]["code"], "ignore" in case["expect"]) == ("ANN", False)
    calls = len(service.requests), len(model.requests)
    with CaptureQueriesContext(connection) as queries:
        assert qadra_flow("test", flow["name"])[0] == 0
    assert any(query["sql"].startswith("SELECT") for query in queries)
    assert not [query for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    assert (len(service.requests), len(model.requests)) == calls


def test_a_node_that_the_case_did_not_record_is_named_and_never_run(operator, service, monkeypatch):
    class Mine(basic.SetState):
        def run(self, step):
            return Done(writes={"ran": True})

    monkeypatch.setitem(registry.node_types(), "Mine", Mine)
    save_test(operator, operator.run(flow := operator.save(line(sets()))))
    for added in posts(service, "new"), node("Mine", values={}):
        redraw(operator, flow, line(added))
        assert differences(operator, flow) == ['node "n1" reaches outside, and the case has no result for it']
    assert not service.requests


def test_a_failure_that_cut_other_branches_short_is_a_case_too(operator, service):
    service.replies["/bad"] = [BROKEN]
    each = node("Map", items="['held', 'bad']", flow=line(posts(service, "{{ item }}")))
    flow = operator.save(graph("start>ask>end start>each>end", ask=asks(), each=each))
    assert save_test(operator, operator.run(flow))["content"]["expect"]["status"] == "failed"
    assert differences(operator, flow) == []


def test_the_time_is_ignored_and_what_cannot_be_repeated_is_refused(operator):
    flow = operator.save(line(node("Wait", seconds=0.01), sets(at="{{ qadra.now }}", by="{{ qadra.user }}")))
    done = operator.run(flow)
    saved = save_test(operator, done)
    assert saved["content"]["expect"]["ignore"] == saved["ignored"] == ["output.at"]
    assert operator.post(f"/flows/{saved['flow_id']}/test")["results"][0]["ignored"] == ["output.at"]
    assert save_test(operator, done, expect=409)["code"] == "name_taken"
    assert save_test(operator, fork(operator, done, 2, state={"x": 1}), expect=409)["code"] == "not_repeatable"
    assert "paused" in save_test(operator, operator.run(line(asks())), expect=409)["message"]
    refusal = operator.post(f"/flows/{flow['id']}/cases", {"name": "x", "expect": {"ouput": {}}}, expect=400)
    assert "expect.ouput" in refusal["message"]


def test_a_retry_whose_children_ran_two_drawings_of_one_graph_is_refused(operator):
    def each(inner):
        return line(node("Map", items="[1, 0]", concurrency=1, flow=inner))

    flow = operator.save(each(graph("start>divide>end", divide=sets(share="{{ 1 / item }}"))))
    failed = operator.run(flow)
    redraw(operator, flow, each(graph("start>end")))
    refusal = save_test(operator, retry(operator, failed, latest=True), expect=409)
    assert (refusal["code"], 'node "n1[0]/divide"' in refusal["message"]) == ("not_repeatable", True)


@pytest.mark.parametrize("name", [path.stem for path in sorted(catalog.EXAMPLES.glob("*.json"))])
def test_every_example_has_cases_that_pass_and_say_where_they_are_from(transactional_db, name):
    code, printed = qadra_flow("test", file := catalog.EXAMPLES / f"{name}.json")
    assert code == 0, printed
    assert json.loads(file.read_text())["cases"]
    assert all("source" in case for case in json.loads(file.read_text())["cases"])
