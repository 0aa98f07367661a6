"""The stand-in says that each call used 11 tokens in and 7 out. OpenAI lists gpt-4o at $2.50 and $10 a million."""

import pytest

from tests.flows.test_cases import qadra_flow
from tests.flows.test_retry import fork
from tests.graphs import graph, line, node, when

ONE_CALL = (11 * 2.5 + 7 * 10) / 1e6
PRICED = node("LLM", prompt="Hi", model="openai-chat:gpt-4o")


def test_cost_adds_up_by_node_execution_and_flow_and_a_fork_pays_nothing_twice(operator, user, model):
    flow = operator.save(line(PRICED, node("Map", items="[1, 2]", flow=line(PRICED))))
    done = operator.run(flow)
    by_node = [done["node_states"][name]["usage"]["cost_usd"] for name in ("n1", "n2")]
    assert [*by_node, done["usage"]["cost_usd"]] == pytest.approx([ONE_CALL, 2 * ONE_CALL, 3 * ONE_CALL])
    assert fork(operator, done, done["seq"])["usage"]["cost_usd"] == 0
    user.run(flow)
    cost = operator.get(f"/flows/{flow['id']}/cost")
    assert (cost["executions"], list(cost["nodes"]), cost["usage"]["total_tokens"]) == (3, ["n2", "n1"], 108)
    assert cost["usage"]["cost_usd"] == pytest.approx(6 * ONE_CALL)
    assert user.get(f"/flows/{flow['id']}/cost")["executions"] == 1
    assert "108 tokens, $0.000585" in qadra_flow("cost", flow["name"])[1]


def test_a_flow_that_runs_itself_counts_each_call_once(operator, model):
    again = node("SubFlow", flow="countdown", input={"left": "{{ left - 1 }}"})
    nodes = {"think": PRICED, "more": when("left > 0"), "again": again}
    flow = operator.save(graph("start>think>more:true>again>end more:false>end", **nodes), name="countdown")
    done = operator.run(flow, {"left": 2})
    cost = operator.get(f"/flows/{flow['id']}/cost")
    assert (len(model.requests), cost["usage"]) == (3, done["usage"])
    assert {name: used["total_tokens"] for name, used in cost["nodes"].items()} == {"again": 36, "think": 18}


@pytest.mark.parametrize("name", ["openai-chat:home-made", "ollama:llama3.2"])
def test_a_model_without_a_price_is_unknown_and_never_free(operator, model, name):
    flow = operator.save(line(PRICED, node("LLM", prompt="Hi", model=name)))
    done = operator.run(flow)
    assert done["node_states"]["n2"]["usage"]["cost_usd"] is None
    for usage in done["usage"], operator.get(f"/flows/{flow['id']}/cost")["usage"]:
        assert (usage["cost_usd"], usage["known_cost_usd"], usage["unpriced_calls"]) == (None, ONE_CALL, 1)
    assert "cost unknown (at least $0.0000" in qadra_flow("show", done["id"])[1]
