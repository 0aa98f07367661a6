"""An agent that is defined in its node."""

import json

import pytest

from tests.agents.conftest import COUNT, decide, document, note, offered, refund, told
from tests.agents.test_approvals import pending
from tests.flows.test_retry import fork, redraw
from tests.graphs import asks, graph, line, node
from tests.pages.conftest import visit

VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
DOUBLE = graph(
    "start>end",
    start=node("Start", inputs=[{"name": "amount", "type": "number"}]),
    end=node("End", output={"twice": "{{ amount * 2 }}"}),
)


def agent(*tools, **data):
    return line(node("Agent", **{"prompt": "Well?", "instructions": "Be brief.", "tools": list(tools), **data}))


def problems(operator, flow_data):
    return [problem["message"] for problem in operator.post("/flows/validate", {"flow_data": flow_data})["problems"]]


def test_it_takes_its_instructions_model_messages_and_only_its_tools(operator, ledger, model):
    model.replies = [[note(1), refund(2)], "Noted."]
    options = {"instructions": "Serve {{ who }}.", "model": "openai-chat:other", "messages": "{{ history }}"}
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    result = operator.run(agent("note", **options), {"who": "Zoë", "history": history})["output"]["n1"]
    assert (result["answer"], "output" in result, ledger.entries) == ("Noted.", False, [1])
    assert (told(model, 0), model.requests[0].json()["model"]) == ("Serve Zoë.\nHello\nHi\nWell?", "other")
    assert list(offered(model)) == ["note"]
    assert 'there is no tool "refund" for you' in told(model)


def test_an_option_beside_a_custom_agent_replaces_its_own(operator, own, ledger, model):
    own("note")
    model.replies = ['{"ok": true}']
    result = operator.run(line(node("Agent", agent="helper", prompt="Well?", output_schema=VERDICT)))["output"]["n1"]
    assert (result["output"], list(offered(model)), "Be of help." in told(model)) == ({"ok": True}, ["note"], True)


def test_an_answer_that_does_not_fit_the_schema_is_put_into_it_or_fails(operator, model):
    model.replies = ["All is well.", '{"ok": true}', "All is well.", '{"ok": "very"}']
    result = operator.run(agent(output_schema=VERDICT))["output"]["n1"]
    assert (result["answer"], result["output"]) == ("All is well.", {"ok": True})
    assert "does not fit output_schema: at $.ok" in operator.run(agent(output_schema=VERDICT))["error"]


def test_a_flow_is_a_tool_that_runs_as_a_child_and_may_pause(operator, user, model):
    operator.save(DOUBLE, name="Double it", run_roles=[])
    operator.save(line(asks("colour"), output={"colour": "{{ colour }}"}), name="paint")
    operator.save(graph("start>fail", fail=node("Fail", message="No stock")), name="note")
    model.replies = [
        [("double-it", {"amount": 21}), ("double-it", {"amount": "x"}), ("paint", {}), ("note", {})],
        "Done.",
    ]
    paused = user.run(operator.save(agent("Double it", "paint", "run_flow:note")))
    assert (paused["status"], paused["waiting"][0]["flow_name"]) == ("paused", "paint")
    done = user.answer(paused, {"colour": "red"})
    assert all(
        words in told(model) for words in ('"twice":42', '"amount" must be a number', '"colour":"red"', "No stock")
    )
    children = user.get(f"/flows/executions?parent={done['id']}")["results"]
    assert sorted(done["output"]["n1"]["executions"]) == sorted(child["id"] for child in children)


def test_a_fork_goes_on_with_a_child_from_where_it_was(operator, model, service):
    operator.save(line(node("Http", url=f"{service.url}/reserve", method="POST"), asks()), name="order")
    model.replies = [[("order", {})]]
    paused = operator.run(agent("order"))
    forked = fork(operator, paused, paused["seq"])
    assert (operator.answer(forked)["status"], len(service.requests), len(model.requests)) == ("completed", 1, 2)


def test_an_agent_that_has_its_own_flow_as_a_tool_meets_the_rail_on_depth(operator, model, rails):
    rails(depth=2)
    model.default = lambda asked: [("again", {})]
    assert operator.run(operator.save(agent("again"), name="again"))["error_code"] == "rail_depth"
    assert operator.get("/runs?status=running")["results"] == []


def test_ask_person_puts_a_question_in_the_inbox(operator, user, model):
    model.replies = [[("ask_person", {"question": "Which size?", "options": ["S", "L"]})], "Large it is."]
    paused = user.run(operator.save(agent("ask_person")))
    assert "Which size?" in visit(user).get("/inbox/").words
    user.answer(paused, {"answer": "XL"}, expect=400)
    assert user.answer(paused, {"answer": "L"})["output"]["n1"]["answer"] == "Large it is."
    assert '{"answer":"L"}' in told(model)


def test_whoever_saves_it_must_be_allowed_what_is_behind_its_tools(member, operator, database):
    database("payroll", roles=["finance"])
    operator.save(line(), name="pay", run_roles=["finance"])
    tess = member("tess", "operator", "finance")
    nested = line(node("SubFlow", flow=agent("pay")))
    for flow_data in (
        agent("sql_query:payroll"),
        agent("sql_query", connection="payroll"),
        agent("payroll__x"),
        agent("pay"),
        nested,
    ):
        assert "finance" in operator.post("/flows", {"name": "mine", "flow_data": flow_data}, expect=403)["message"]
        tess.save(flow_data)


@pytest.mark.parametrize(
    ("flow_data", "targets"),
    [
        (agent("sql_query"), ["zoo", "demo"]),
        (agent("sql_query:demo"), ["demo"]),
        (agent("sql_query", connection="zoo"), ["zoo"]),
    ],
)
def test_the_model_reaches_no_other_connection(member, database, model, flow_data, targets):
    database(), database("payroll", roles=["finance"])
    model.replies = [[("sql_query", {"target": "payroll", "sql": COUNT})], "I could not."]
    member("tess", "operator", "finance").run(flow_data)
    assert offered(model)["sql_query"]["parameters"]["properties"]["target"]["enum"] == targets
    assert "Error: " in told(model)


def test_what_it_read_from_a_restricted_connection_is_not_in_the_events_of_other_operators(
    member, operator, database, model
):
    database("payroll", roles=["finance"])
    tess = member("tess", "operator", "finance")
    model.replies = [[("sql_query", {"sql": "SELECT name FROM pets"})], [("ask_person", {"question": "Hm?"})], "Three."]
    paused = tess.run(flow := tess.save(agent("sql_query:payroll", "ask_person")))
    done = tess.answer(paused, {"answer": "Rex"})
    assert ["Rex" in str(who.events(done)) for who in (tess, operator)] == [True, False]
    assert operator.read(done)["output"]["n1"]["answer"] == "Three."
    assert "Rex" not in str(tess.post(f"/flows/executions/{done['id']}/save-test"))
    redraw(tess, flow, agent("ask_person"))
    fork(operator, done, paused["seq"], latest=True, expect=403)


def test_a_question_is_only_for_those_who_may_read_what_it_has(member, operator, model):
    tess = member("tess", "operator", "finance")
    document(tess, "Pay", "The bonus is a zebra.", roles=["finance"])
    model.replies = [[("knowledge_search", {"query": "bonus"})], [("ask_person", {"question": "A zebra?"})]]
    paused = tess.run(agent("knowledge_search", "ask_person"))
    assert ["zebra" in visit(who).get("/inbox/").words for who in (tess, operator)] == [True, False]
    operator.answer(paused, {"answer": "Yes"}, expect=403)


def test_mistakes_are_named_before_it_runs(operator, model):
    assert problems(operator, agent("sql_qeury")) == ['there is no tool or flow "sql_qeury"; did you mean "sql_query"?']
    assert 'did you mean "sql_query"' in operator.run(agent("sql_qeury"))["error"]
    assert 'it needs "instructions"' in problems(operator, line(node("Agent", prompt="Well?")))[0]
    assert 'takes no "instructions"' in problems(operator, agent(agent="data"))[0]
    assert "list each flow by its name" in problems(operator, agent("run_flow"))[0]


def test_a_flow_test_replays_its_calls_with_no_model_and_notices_a_change(operator, approver, ledger, model):
    model.replies = [[note(1)], [refund(2)], '{"ok": true}']
    execution = operator.run(flow := operator.save(agent("note", "refund", output_schema=VERDICT)))
    decide(approver, pending(approver)[2]["id"])
    case = operator.post(f"/flows/executions/{operator.rested(execution)['id']}/save-test")
    assert "turn-1/1-note" in case["content"]["results"]["n1"][0]["calls"]

    def differences():
        [result] = operator.post(f"/flows/{flow['id']}/test")["results"]
        return " ".join(difference["message"] for difference in result["differences"])

    assert differences() == ""
    redraw(operator, flow, agent("note", output_schema=VERDICT))
    assert 'makes the call "turn-2/1-refused", and the case has no result' in differences()
    redraw(operator, flow, agent("note", "refund", output_schema=VERDICT, max_turns=2))
    assert "after 2 turns" in differences()
    assert (len(model.requests), ledger.entries, len(approver.get("/approvals")["results"])) == (3, [1, 2], 1)


def test_what_it_gives_a_child_from_a_restricted_connection_is_only_for_its_starter(member, operator, database, model):
    database("payroll", roles=["finance"])
    tess = member("tess", "operator", "finance")
    tess.save(line(), name="log")
    model.replies = [[("sql_query", {"sql": "SELECT name FROM pets"})], [("log", {"text": "Rex"})], "Done."]
    children = f"/flows/executions?parent={tess.run(agent('sql_query:payroll', 'log'))['id']}"
    assert ["Rex" in str(who.get(children)) for who in (tess, operator)] == [True, False]


def test_an_empty_list_of_tools_replaces_a_custom_agents_own(operator, own, ledger, model):
    own("note")
    operator.run(line(node("Agent", agent="helper", prompt="Well?", tools=[])))
    assert offered(model) == {}


def test_arguments_that_are_nested_too_deeply_are_told_to_the_model(operator, ledger, model):
    model.replies = [[note(json.loads("[" * 98 + "]" * 98))], "I could not."]
    assert (operator.run(agent("note"))["output"]["n1"]["answer"], ledger.calls) == ("I could not.", [])
