from threading import Event

import pytest

from tests.agents.conftest import BROKEN, COUNT, told
from tests.graphs import graph, line, node
from tests.services import eventually


def test_it_writes_the_answer_and_counts_its_tokens(member, user, database, model):
    database("payroll", roles=["finance"])
    asks = node("Agent", agent="data", prompt="How many {{ what }}?", connection="payroll")
    flow = member("tess", "operator", "finance").save(line(asks))
    model.replies = [COUNT, "Three."]
    execution = user.run(flow, {"what": "pets"}, headers={"X-Request-ID": "req-1"})
    result = execution["state"]["n1"]
    assert (result["answer"], result["rows"], execution["usage"]["total_tokens"]) == ("Three.", [[3]], 36)
    assert "How many pets?" in told(model)
    run = user.get(f"/runs/{result['run_id']}")
    assert (run["execution_id"], run["request_id"]) == (execution["id"], "req-1")


def test_a_user_may_start_a_flow_that_asks_the_ops_agent(operator, user, model):
    assert user.run(operator.save(line(node("Agent", agent="ops", prompt="Well?"))))["state"]["n1"]["answered"]


def test_a_failed_run_takes_the_error_handle(operator, model):
    model.replies = [BROKEN]
    execution = operator.run(graph("start>ask:error>end", ask=node("Agent", agent="ops", prompt="Well?")))
    assert "answered 503" in execution["output"]["error"]["message"]
    assert 'did you mean "data"' in operator.run(line(node("Agent", agent="date", prompt="Well?")))["error"]


@pytest.mark.parametrize("timeout", [None, 2])
def test_a_cancel_or_a_timeout_stops_the_run_and_its_children(operator, model, timeout):
    over = Event()
    model.default = lambda asked: over.wait(30) and "Too late."
    execution = operator.start(line(node("Agent", agent="supervisor", prompt="Well?", timeout_seconds=timeout)))
    if not timeout:
        eventually(lambda: len(model.requests) == 2)
        operator.cancel(execution)
    assert operator.rested(execution)["status"] == ("failed" if timeout else "cancelled")
    eventually(lambda: not operator.get("/runs?status=running")["results"])
    over.set()
    assert {run["agent"] for run in operator.get("/runs?status=cancelled")["results"]} >= {"supervisor", "data", "ops"}
