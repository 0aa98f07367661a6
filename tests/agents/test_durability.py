"""An agent is an execution, so it outlives the process that began it."""

import json
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest

from agents import public
from agents.models.custom_agents import Agent
from agents.public import OutcomeUnknown, Tool
from flows.models import Entry
from qadra.core import members
from tests.agents.conftest import BROKEN, COUNT, ask, by_step, decide, document, note, refund, steps, told
from tests.agents.test_approvals import SUPPORT, pending
from tests.crashes import lose_worker
from tests.flows.test_retry import retry
from tests.graphs import line, node
from tests.services import eventually
from tests.standins.model import SIGNATURE, THOUGHT


def looping(max_turns=20, **data):
    return line(node("Agent", prompt="Book them", tools=["note", "refund"], max_turns=max_turns, **data))


def test_killed_in_a_loop_it_makes_again_only_the_call_in_flight_and_with_its_key(operator, ledger, model):
    ledger.held, model.replies = {6}, [*([note(entry)] for entry in range(1, 11)), "Booked."]
    execution = operator.start(looping())
    eventually(lambda: 6 in ledger.entries)
    lose_worker()
    ledger.gate.set()
    done = operator.rested(execution)
    assert (ledger.entries, len(model.requests)) == ([1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10], 11)
    assert len({call.idempotency_key for call in ledger.calls}) == 10
    [run] = operator.get("/runs")["results"]
    assert (len(run["trace"]), run["usage"], done["usage"]["total_tokens"]) == (21, done["usage"], 11 * 18)


@pytest.mark.parametrize("files_and_stops", [False, True])
def test_a_takeover_leaves_one_approval(operator, approver, own, ledger, model, files_and_stops):
    own("note", "refund", files_and_stops=files_and_stops)
    ledger.held, model.replies = {2}, [[("refund", {"entry": 1}), note(2)]]
    execution = operator.start(line(node("Agent", agent="helper", prompt="Well?")))
    eventually(lambda: ledger.entries and pending(approver))
    lose_worker()
    ledger.gate.set()
    operator.rested(execution)
    assert len(approver.get("/approvals")["results"]) == 1


def test_an_approved_call_that_was_interrupted_is_not_made_again(operator, approver, ledger, model):
    ledger.held, model.replies = {1}, [[refund(1)], "Please check."]
    execution = operator.run(line(SUPPORT))
    approval = decide(approver, pending(approver)[1]["id"])
    eventually(lambda: ledger.entries)
    lose_worker()
    assert (operator.rested(execution)["output"]["n1"]["answer"], ledger.entries) == ("Please check.", [1])
    assert "is unknown" in told(model)
    assert approver.get(f"/approvals/{approval['id']}")["outcome"] == "unknown"


def test_the_model_is_told_that_an_action_whose_reply_was_lost_may_have_happened(operator, approver, register, model):
    async def loses_reply(call):
        raise OutcomeUnknown("the connection was reset")

    register(Tool(name="pay", description="Pays.", run=loses_reply))
    model.replies = [[("pay", {})], "Please check."]
    execution = operator.run(line(node("Agent", prompt="Pay", tools=["pay"])))
    decide(approver, execution["waiting"][0]["wait_id"])
    operator.rested(execution)
    assert "the connection was reset\nThe outcome is unknown: the action may have happened." in told(model)


def test_the_turn_and_token_rails_hold_across_a_pause(operator, approver, ledger, model, rails):
    model.default = lambda asked: [refund(1)]
    for flow, tokens, words in [(looping(max_turns=2), 1000, "after 2 turns"), (looping(), 30, "QADRA_MAX_TOKENS")]:
        rails(tokens=tokens)
        execution = operator.run(flow)
        decide(approver, pending(approver)[1]["id"])
        assert words in operator.rested(execution)["error"]
    assert (len(model.requests), operator.get("/runs?status=running")["results"]) == (4, [])


def test_a_new_attempt_is_a_new_run_that_goes_on_from_the_failed_turn(operator, ledger, model):
    model.replies = [[note(1)], BROKEN, "Booked."]
    done = operator.run(looping(retry={"attempts": 2, "backoff_seconds": 0}))
    second, first = operator.get("/runs")["results"]
    assert (done["output"]["n1"]["run_id"], ledger.entries, len(model.requests)) == (second["id"], [1], 3)
    assert ([status for _, status in steps(first)], first["status"]) == (["completed", "completed", "failed"], "failed")
    assert [status for _, status in steps(second)] == ["completed"] * 3


def test_a_retry_of_a_built_in_agent_repeats_what_led_nowhere(operator, database, model):
    database()
    model.replies = [COUNT, BROKEN, "Three."]
    data = line(node("Agent", agent="data", prompt="How many?"))
    assert (retry(operator, operator.run(data))["output"]["n1"]["answer"], len(model.requests)) == ("Three.", 3)
    model.replies = [*["SELECT nothing"] * 3, COUNT, "Three."]
    assert retry(operator, operator.run(data))["output"]["n1"]["rows"] == [[3]]
    document(operator, "Pets", "How many pets? Three.")
    model.default = lambda asked: BROKEN
    failed = operator.run(line(node("Agent", agent="supervisor", prompt="How many?")))
    model.default = by_step()
    findings = retry(operator, failed)["output"]["n1"]["findings"]
    assert [finding["status"] for finding in findings] == ["completed"] * 3


def test_the_journal_grows_in_proportion_to_the_calls(operator, ledger, model):
    def journal_bytes(calls):
        model.replies = [*([note("x" * 300)] for _ in range(calls)), "Booked."]
        entries = Entry.objects.filter(execution=operator.run(looping(max_turns=50))["id"])
        return sum(len(json.dumps(data)) for data in entries.values_list("data", flat=True))

    few, more, most = map(journal_bytes, (2, 12, 22))
    assert most - more == pytest.approx(more - few, rel=0.05)


def test_old_results_are_shortened_when_they_outgrow_the_budget_and_the_trace_says_so(
    operator, ledger, model, settings
):
    settings.QADRA_AGENT_CONTEXT_CHARACTERS = 2_500
    model.replies = [*([note(letter * 1_000)] for letter in "abcde"), "Booked."]
    run = operator.get(f"/runs/{operator.run(looping())['output']['n1']['run_id']}")
    results = [each["content"] for each in model.requests[-1].json()["messages"] if each["role"] == "tool"]
    assert ["characters left out" in result for result in results] == [True, True, False, False, False]
    notes = [step["note"] for step in run["trace"] if step["name"] == "think"]
    assert notes == [None] * 4 + ["1 earlier tool result was shortened to fit QADRA_AGENT_CONTEXT_CHARACTERS"] * 2


def test_asking_from_python_needs_no_worker(transactional_db, ledger, model):
    Agent.objects.create(tenant=members.tenant_named("default", create=True), name="helper", tools=["note", "refund"])
    model.replies = [[note(1)], "Booked.", [refund(2)]]
    assert [public.ask("helper", "Book it")["status"] for _ in range(2)] == ["completed", "running"]


def test_lists_of_executions_leave_runs_out_and_none_can_be_retried(operator, model):
    model.replies = [BROKEN]
    run = ask(operator, "ops")
    assert operator.get("/flows/executions")["results"] == []
    [execution] = operator.get("/flows/executions?agent_runs=true")["results"]
    assert (execution["id"], execution["status"], execution["is_agent_run"]) == (run["id"], "failed", True)
    assert retry(operator, execution, expect=409)["code"] == "agent_run"


def test_a_paused_agent_resumes_in_another_process_with_its_thinking_intact(embedded, model):
    def store(statement):
        with closing(sqlite3.connect(embedded.folder / "home" / "qadra.sqlite3")) as database, database:
            database.execute(statement)

    embedded.env |= model.env | {"QADRA_MODEL": "anthropic:stand-in"}
    embedded.member("april", "approver")
    store(
        "INSERT INTO agents (id, created_at, tenant_id, name, description, instructions, model, tools, roles, "
        f"max_turns, files_and_stops) SELECT '{uuid4().hex}', '2030-01-01', id, 'helper', '', 'Old words.', '', "
        """'["sql_query"]', '[]', 8, false FROM tenants"""
    )
    assert embedded.quick_json("tool", "set", "sql_query", "--approval", "always")["risky"]
    model.replies = [[("sql_query", {"target": "demo", "sql": "SELECT count(*) FROM products"})], "Eight."]
    run = embedded.json("ask", "helper", "How many products?", expect=3)
    store("UPDATE agents SET instructions = 'New words.'")
    embedded.quick_json("approval", "approve", run["approvals"][0]["id"], "--as", "april")
    assert (embedded.json("flow", "resume", run["id"])["status"], len(model.requests)) == ("completed", 2)
    resumed = model.requests[1].json()
    assert resumed["messages"][1]["content"][0] == {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
    assert ("New words." in str(resumed["system"]), "[[8]]" in str(resumed["messages"][2])) == (True, True)
