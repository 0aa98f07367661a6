"""The warnings that depend on what a tenant has, by each way that they reach an author."""

import io
import json

import pytest
from django.core.management import call_command
from pydantic_ai.exceptions import UserError

from flows.services import catalog, checking
from qadra import connections
from qadra.core.actors import Actor
from qadra.llm import clients, providers, resolution
from tests.graphs import graph, line, node
from tests.tools.conftest import tenant

CHILD = graph("start>end", start=node("Start", inputs=["order"]))


def query(sql="SELECT 1", *, tool="sql_query", target="demo", agent=None, **more):
    return node("Tool", tool=tool, target=target, agent=agent, arguments={"sql": sql, **more})


def problems(member, flow):
    return member.post("/flows/validate", {"flow_data": flow})["problems"]


FAILING = [
    (node("Agent", prompt="Hi", agent="suport"), "agent", 'there is no agent "suport"'),
    (node("Tool", tool="sql_qeury"), "tool", 'did you mean "sql_query"?'),
    (query(agent="nobody"), "agent", 'there is no agent "nobody"'),
    (query(agent="ops"), "agent", 'the agent "ops" may not use the tool'),
    (query(target=None), "target", "needs a target; use one of: demo"),
    (node("Tool", tool="sql_query", target="demo"), "arguments", 'needs the argument "sql"'),
    (query(limt="{{ 1 }}"), "arguments", 'no argument "limt"; did you mean "limit"?'),
    (query(limit="many"), "arguments", '"limit" must be'),
    (query("INSERT INTO orders (id) VALUES (1)"), "arguments", 'starts with INSERT; use the tool "sql_execute"'),
    (query("SELECT :a, :b", parameters={"a": "{{ 1 }}"}), "arguments", ":b was given no value"),
    (node("LLM", prompt="Hi", model="nowhere:small"), "model", "must be NAME:MODEL"),
    (node("Research", query="Hi"), None, "set EXA_API_KEY or SEARXNG_URL"),
    (node("SubFlow", flow="child"), "input", 'needs the input "order"'),
    (node("SubFlow", flow="off", input={"order": "1"}), "flow", "is not active"),
    (node("SubFlow", flow=line(node("Tool", tool="nope"))), "flow", 'in its flow, node "n1": there is no tool "nope"'),
]


def test_a_node_that_is_warned_of_does_fail(operator):
    operator.save(CHILD, name="child")
    operator.save(CHILD, name="off", is_active=False)
    for config, field, words in FAILING:
        [warning] = problems(operator, line(config))
        assert (warning["severity"], warning["field"], words in warning["message"]) == ("warning", field, True), warning
        assert operator.run(line(config))["status"] == "failed", config


def test_a_call_that_is_sound_or_depends_on_state_has_no_warning(operator):
    calls = [
        query("SELECT :a", parameters={"a": "{{ a }}"}, limit="{{ n }}"),
        query("SELECT :a", parameters="{{ values }}", target="{{ database }}"),
        query("{{ sql }}"),
        node("Tool", tool="sql_query", target="demo", arguments="{{ all }}"),
    ]
    assert problems(operator, line(*calls)) == []


def test_a_model_that_its_connection_does_not_list_is_warned_of(admin):
    call_command(
        "connection",
        "add",
        "own",
        "https://a.example",
        "--kind",
        "model",
        "--provider",
        "vllm",
        "--model",
        "small",
        stdout=io.StringIO(),
    )
    [warning] = problems(admin, line(*(node("LLM", prompt="Hi", model=name) for name in ("own:small", "own:smal"))))
    assert (warning["node_id"], warning["field"]) == ("n2", "model")
    assert 'did you mean "own:small"?' in warning["message"]


@pytest.mark.parametrize("name", providers.OF_THE_ENVIRONMENT)
@pytest.mark.django_db
def test_a_model_of_the_installation_is_warned_of_just_if_its_client_lacks_a_variable(name, monkeypatch):
    model, flow = resolution.of_the_installation(f"{name}:small"), line(node("LLM", prompt="Hi", model=f"{name}:small"))
    for variable in (variable for group in model.provider.variables for variable in group):
        monkeypatch.delenv(variable, raising=False)
    for variable, *_ in model.provider.variables:
        [warning] = checking.check(Actor.system(tenant()), flow)
        assert (warning.field, variable in warning.message) == ("model", True)
        with pytest.raises(UserError, match=variable):
            clients._of_the_environment(model)
        monkeypatch.setenv(variable, "http://127.0.0.1:9/openai/v1")
    assert checking.check(Actor.system(tenant()), flow) == []
    assert clients._of_the_environment(model)


def test_only_someone_who_could_save_the_node_learns_of_its_targets_and_tables(operator, member, tmp_path):
    connections.save(
        tenant(), "pay", f"sqlite:///{tmp_path}/pay.db", kind="database", roles=["hr"], tables=["salaries"]
    )
    assert problems(operator, line(query("SELECT * FROM salary", target="pay"))) == []
    assert problems(member("vera"), line(query(target=None))) == []


def test_a_save_an_import_and_a_check_give_the_warnings(operator, tmp_path):
    flow = graph("start>a>b", a=node("Tool", tool="nope"), b=node("SubFlow", flow="later"))
    saved = operator.save(flow)
    assert [(each["node_id"], each["field"]) for each in saved["problems"]] == [(None, None), ("a", "tool")]
    assert operator.get(f"/flows/{saved['id']}")["problems"] == saved["problems"][:1]

    (path := tmp_path / "flow.json").write_text(json.dumps(flow))
    for action, count in (("import", 2), ("check", 3)):
        call_command("flow", action, str(path), stdout=(out := io.StringIO()))
        assert (out.getvalue().count("warning:"), 'there is no tool "nope"' in out.getvalue()) == (count, True)


@pytest.mark.django_db
def test_an_example_is_warned_of_nothing_but_what_a_new_installation_has_yet_to_set_up():
    actor = Actor.system(tenant())
    assert [problem for file in catalog.examples() for problem in checking.on_saving(actor, file.flow_data)] == []
