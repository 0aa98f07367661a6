import pytest

from agents.tools import rules
from qadra.core.actors import Actor
from tests.agents.conftest import COUNT, allow, ask, document, offered, steps, told
from tests.graphs import line, node
from tests.pages.conftest import visit

ADD = "/admin/agents/agent/add/"
FORM = {"name": "keeper", "instructions": "Mind the pets.", "tools": ["sql_query"], "max_turns": 4}


def test_an_admin_makes_an_agent_that_uses_its_model_and_only_its_tools(admin, user, outsider, database, model):
    database()
    assert "successfully" in visit(admin).submit(ADD, FORM | {"model": "openai-chat:other"}).words
    model.replies = [[("sql_query", {"target": "zoo", "sql": COUNT})], "Three."]
    run = ask(user, "keeper")
    assert (run["answer"], [name for name, _ in steps(run)]) == ("Three.", ["think", "use_tool", "think"])
    assert list(offered(model)) == ["sql_query"]
    assert offered(model)["sql_query"]["parameters"]["properties"]["target"]["enum"] == ["zoo", "demo"]
    assert model.requests[0].json()["model"] == "other"
    assert "Mind the pets." in told(model)
    assert "[[3]]" in told(model)
    ask(outsider, "keeper", expect=404)


def test_the_admin_refuses_what_could_not_work(admin, operator, own):
    own()
    for change, words in [
        ({"name": "Ops"}, "name of a built-in agent"),
        ({"name": "helper"}, "already"),
        ({"model": "gpt-5"}, "must be NAME:MODEL"),
        ({"tools": ["shell"]}, "valid choice"),
    ]:
        assert words in visit(admin).submit(ADD, FORM | change).words
    assert visit(operator).submit(ADD, FORM).status_code == 403


def test_its_roles_say_who_may_ask_it(member, user, own, model):
    own(roles=["finance"])
    ask(user, "helper", expect=403)
    assert ask(member("tess", "user", "finance"), "helper")["status"] == "completed"


def test_a_call_that_is_not_allowed_is_refused_traced_and_told_to_the_model(user, own, database, model):
    database("payroll", roles=["finance"])
    own("sql_query", "host_snapshot")
    calls = [("host_snapshot", {}), ("sql_query", {"target": "payroll", "sql": COUNT}), ("sql_query", ["x"])]
    model.replies = [calls, "I could not."]
    run = ask(user, "helper")
    assert [status for name, status in steps(run) if name == "use_tool"] == ["failed"] * 3
    assert told(model).count("Error: ") == 3
    assert run["status"] == "completed"


def test_the_loop_is_bounded(user, own, model):
    own("sql_query", max_turns=3)
    model.default = lambda asked: [("sql_query", {"sql": "SELECT 1"})] * 12
    run = ask(user, "helper")
    assert (run["error_code"], len(model.requests)) == ("turn_limit", 3)
    assert steps(run).count(("use_tool", "completed")) == 20


def test_for_a_risky_tool_it_files_one_request_and_says_so_whatever_the_model_claims(operator, own, model, tmp_path):
    (log := tmp_path / "app.log").write_text("a line that nobody read\n")
    allow(operator, "read_log", "app", log)
    rules.set_rule(Actor.system(operator.tenant), "read_log", enabled=True, risky=True, agents=[], roles=[])
    own("read_log", files_and_stops=True)
    model.replies = [[("read_log", {"target": "app"})] * 2, "Done it!"]
    run = ask(operator, "helper")
    [request] = operator.get("/approvals")["results"]
    assert (request["status"], request["agent"], request["tool"]) == ("pending", "helper", "read_log")
    assert run["approvals"] == [{"id": request["id"], "tool": "read_log", "target": "app"}]
    assert run["answer"].endswith(f"(request {request['id']}). It has not been run.")
    assert "nobody read" not in told(model)


def test_its_searches_give_it_sources(operator, own, model):
    document(operator, "Feeding", "Pets are fed at noon.")
    own("knowledge_search")
    model.replies = [[("knowledge_search", {"query": "pets"}), ("knowledge_search", {"query": "noon"})], "At noon [1]."]
    assert [source["title"] for source in ask(operator, "helper")["sources"]] == ["Feeding"]


def test_a_flow_opens_no_connection_that_its_node_does_not_name(member, operator, own, database, model):
    database("payroll", roles=["finance"])
    own("sql_query", "run_flow")
    model.replies = [[("sql_query", {"target": "payroll", "sql": COUNT})], "I could not."]
    done = member("tess", "operator", "finance").run(line(node("Agent", agent="helper", prompt="How many?")))
    [run] = operator.get("/runs")["results"]
    assert steps(run) == [("think", "completed"), ("use_tool", "failed"), ("think", "completed")]
    assert 'the connection "payroll" is only for some roles, so the node must name it' in told(model)
    assert "[[3]]" not in told(model)
    assert list(offered(model)) == ["sql_query"]
    assert offered(model)["sql_query"]["parameters"]["properties"]["target"]["enum"] == ["demo"]
    assert done["output"]["n1"]["answer"] == "I could not."


def test_the_data_agent_in_a_flow_opens_a_restricted_connection_only_if_it_is_named(member, operator, database, model):
    database("payroll", roles=["finance"])
    tess, model.replies = member("tess", "operator", "finance"), [COUNT]
    refused = tess.run(line(node("Agent", agent="data", prompt="How many?")))
    [run] = operator.get("/runs")["results"]
    assert (refused["status"], run["status"], run["error_code"]) == ("failed", "failed", "no_connection")
    assert (steps(run), len(model.requests)) == ([], 0)
    named = tess.run(line(node("Agent", agent="data", prompt="How many?", connection="payroll")))
    assert named["output"]["n1"]["rows"] == [[3]]


@pytest.mark.parametrize(
    "reading", [("knowledge_search", {"query": "pets"}), ("sql_query", {"target": "payroll", "sql": COUNT})]
)
def test_a_flow_that_it_starts_is_as_restricted_as_what_it_has_read(member, operator, own, database, model, reading):
    tess = member("tess", "operator", "finance")
    database("payroll", roles=["finance"])
    document(tess, "Pay", "The pets cost a fortune.", roles=["finance"])
    operator.save(line(), name="note")
    own("knowledge_search", "sql_query", "run_flow")
    model.replies = [[reading], [("note", {"text": "a fortune"})], "Noted."]
    [execution_id] = ask(tess, "helper")["executions"]
    assert ["fortune" in str(who.read({"id": execution_id})) for who in (tess, operator)] == [True, False]


def test_a_reply_without_end_is_cut_off(user, own, model, monkeypatch):
    monkeypatch.setattr("qadra.llm.streaming.MAX_REPLY_CHARACTERS", 10)
    own()
    model.replies = ["On and on and on and on."]
    assert "longer than 10 characters" in ask(user, "helper")["error"]
