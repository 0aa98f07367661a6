"""An agent that is confined to collections, whatever its model asks for."""

import pytest

from agents.models.custom_agents import Agent
from tests.agents.conftest import ask, told
from tests.agents.test_openai_api import ECHO, send
from tests.graphs import asks, line, node
from tests.knowledge.library import add, assert_fact

SEARCHES = [
    ("knowledge_search", {"query": "refunds"}),
    ("knowledge_search", {"query": "refunds", "collection": ["staff"]}),
    ("knowledge_search", {"query": "refunds", "collection": ["staff", "customers"]}),
]
READS_ALL = [
    node("KnowledgeLookup", query="refunds"),
    node("SpoFilter"),
    node("Tool", tool="knowledge_search", arguments={"query": "refunds"}),
]


@pytest.fixture(autouse=True)
def _library(operator, settings):
    settings.QADRA_EMBEDDING_MODEL = "off"
    add(operator, "FAQ", "Refunds take a fortnight.", collection="customers", metadata={"lang": "en"})
    add(operator, "Note", "Refunds are SECRET.", collection="staff")
    assert_fact(operator, "refunds", "are", "SECRET")


def is_confined(text):
    return "fortnight" in text and "SECRET" not in text


def test_its_searches_stay_inside_however_it_was_confined(operator, own, model):
    own("knowledge_search", collections=["customers"])
    own("knowledge_search", name="free")
    inline = {"prompt": "Refunds?", "tools": ["knowledge_search"]}
    for start in (
        lambda: ask(operator, "helper"),
        lambda: ask(operator, "free", collection="customers"),
        lambda: operator.run(line(node("Agent", collection="customers", **inline))),
        lambda: operator.run(line(node("Agent", agent="helper", collection=["customers", "staff"], **inline))),
    ):
        model.replies = [SEARCHES, "Done."]
        assert start()["status"] == "completed"
        assert is_confined(told(model))
        assert "only these collections may be used here: customers" in told(model)
    as_helper = node("Tool", tool="knowledge_search", agent="helper", arguments={"query": "refunds"})
    assert is_confined(str(operator.run(line(as_helper))["state"]))


def test_the_built_in_agents_are_confined_too(operator, model):
    assert is_confined(str(ask(operator, "knowledge", "refunds", metadata={"lang": "en"})["sources"]))
    supervised = operator.run(line(node("Agent", agent="supervisor", prompt="refunds", collection="customers")))
    assert is_confined(str(supervised["state"]))
    assert "did you mean" in ask(operator, "knowledge", collection="custmers", expect=404)["message"]


def test_an_openai_client_can_confine_an_agent(operator, model):
    model.replies = ["In a fortnight [1]."]
    assert send(operator, "knowledge", "refunds", collection="customers").status_code == 200
    assert is_confined(told(model))
    assert send(operator, "knowledge", collections=["custmers"]).status_code == 404
    assert send(operator, operator.save(ECHO)["name"], collection="customers").status_code == 400


def test_a_tool_node_whose_collection_gives_nothing_does_not_search_everything(operator):
    flow = operator.save(
        line(node("Tool", tool="knowledge_search", arguments={"query": "refunds", "collection": "{{ c }}"}))
    )
    assert is_confined(str(operator.run(flow, {"c": "customers"})["state"]))
    assert '"collection" gave nothing' in operator.run(flow, {"c": None})["error"]


def test_a_flow_that_it_starts_is_confined_with_it(operator, model):
    operator.save(line(node("SubFlow", flow=line(*READS_ALL))), name="look", is_tool=True)
    operator.save(line(node("KnowledgeAdd", text="Planted.", collection="staff")), name="plant", is_tool=True)
    Agent.objects.create(tenant=operator.tenant, name="helper", tools=["run_flow"], collections=["customers"])
    caller = node("Agent", prompt="Refunds?", tools=["look", "plant"], collection="customers")
    for start in (lambda: ask(operator, "helper"), lambda: operator.run(line(caller))):
        model.replies = [[("look", {}), ("plant", {})], "Done."]
        start()
        assert is_confined(told(model))
        assert "only these collections may be used here" in told(model)


def test_a_fork_keeps_the_flow_confined(operator, model):
    operator.save(line(asks(), *READS_ALL), name="look")
    model.replies = [[("look", {})], "Done."]
    paused = operator.run(line(node("Agent", prompt="Refunds?", tools=["look"], collection="customers")))
    forked = operator.post(f"/flows/executions/{paused['id']}/fork?wait=60", {"seq": paused["seq"]})
    assert operator.answer(operator.rested(forked))["status"] == "completed"
    assert is_confined(told(model))
