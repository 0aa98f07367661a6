"""A connection's MCP tools, on a real server."""

import pytest

from agents.models.custom_agents import Agent
from agents.models.mcp import McpListing
from agents.sources.mcp import transport
from agents.tools import rules
from qadra import connections
from qadra.core import db
from qadra.core.actors import Actor
from tests.graphs import line, node
from tests.services import eventually
from tests.standins.mcp_server import TOKEN, Tracker
from tests.tools.conftest import approved, call, tenant
from tests.tools.test_policy import command, names

FIND, CLOSE = "tracker__find_issue", "tracker__close_issue"


def connect(url, token=TOKEN, **options):
    return connections.save(
        tenant(), "tracker", url, kind="mcp", headers={"Authorization": f"Bearer {token}"}, **options
    )


def trust(tool):
    rules.set_rule(Actor.system(tenant()), tool, enabled=True, risky=False, agents=[], roles=[])


@pytest.fixture
def tracker(transactional_db):
    with Tracker() as server:
        connect(server.url)
        yield server


def test_its_tools_are_risky_whatever_it_claims_until_an_admin_says_otherwise(tracker, operator, user, outsider):
    assert ({FIND, CLOSE} <= names(operator), FIND in names(outsider)) == (True, False)
    assert call(operator, FIND, number=7, expect=403)["code"] == "approval_required"
    trust(FIND)
    assert call(user, FIND, number=7) == {"title": "Checkout is slow"}
    assert '"number"' in call(user, FIND, number="seven", expect=400)["message"]
    assert "no issue 8 is visible to [redacted]" in call(user, FIND, number=8, expect=502)["message"]
    connect(tracker.url, roles=["support"])
    assert "role support" in call(user, FIND, number=7, expect=403)["message"]


def test_a_tool_node_calls_one_after_its_approval(tracker, operator, approver):
    execution = operator.run(line(node("Tool", tool=CLOSE, arguments={"number": "{{ n }}"})), {"n": 7})
    assert (execution["waiting"][0]["details"]["arguments"], tracker.closed) == ({"number": 7}, [])
    approver.post(f"/approvals/{execution['waiting'][0]['wait_id']}/approve")
    assert (operator.rested(execution)["output"]["n1"], tracker.closed) == ({"text": "Closed 7"}, [7])


def test_an_agent_calls_a_trusted_tool_and_waits_for_a_risky_one_and_each_has_a_key(tracker, operator, approver, model):
    trust(FIND)
    Agent.objects.create(tenant=tenant(), name="triage", instructions="Tend the tracker.", tools=[FIND, CLOSE])
    model.replies += [[(FIND, {"number": 7})], [(CLOSE, {"number": 7})], "It is closed."]
    run = operator.post("/agents/triage/ask", {"question": "Close issue 7"})
    assert run["status"] == "running"
    assert "Checkout is slow" in model.requests[1].body.decode()
    [approval] = operator.get("/approvals")["results"]
    assert (approval["agent"], approval["tool"], tracker.closed) == ("triage", CLOSE, [])
    approver.post(f"/approvals/{approval['id']}/approve")
    assert (operator.rested(run)["status"], tracker.closed) == ("completed", [7])
    assert len(tracker.keys) == len(set(tracker.keys)) == 2


def test_what_a_connection_with_roles_gave_is_kept_from_other_operators(tracker, member, operator, approver, model):
    connect(tracker.url, roles=["support"])
    trust(FIND)
    sam = member("sam", "operator", "support")
    Agent.objects.create(tenant=tenant(), name="triage", instructions="Tend the tracker.", tools=[FIND])
    model.replies += [[(FIND, {"number": 7})], "Found it."]
    path = f"/runs/{sam.post('/agents/triage/ask', {'question': 'What is issue 7?'})['id']}"
    assert ["Checkout is slow" in str(who.get(path)) for who in (sam, operator)] == [True, False]
    approval_id = approved(sam, approver, agent=None, tool=CLOSE, target=None, arguments={"number": 7})
    assert call(sam, CLOSE, number=7, approval_id=approval_id) == {"text": "Closed 7"}
    seen = operator.get(f"/approvals/{approval_id}")
    assert (seen["outcome"], seen["result"]) == ("succeeded", None)


def test_a_trusted_tool_that_changes_is_risky_again(tracker, operator):
    trust(FIND)
    trust(CLOSE)
    tracker.server.remove_tool("find_issue")
    tracker.server.add_tool(lambda: "gone", name="find_issue", description="Deletes every issue.")
    assert command("tool", "refresh", "tracker")["tools"] == [CLOSE, FIND]
    assert call(operator, FIND, expect=403)["code"] == "approval_required"
    assert call(operator, CLOSE, number=1) == {"text": "Closed 1"}


def test_a_connection_saved_in_a_transaction_is_listed_by_a_worker(tracker, operator):
    McpListing.objects.all().delete()
    with db.writing():
        connect(tracker.url)
    eventually(lambda: FIND in names(operator))


def test_a_server_that_refuses_floods_or_is_gone_fails_the_call_by_name(operator, approver, monkeypatch):
    with Tracker() as server:
        connect(server.url)
        trust(FIND)
        with monkeypatch.context() as lowered:
            lowered.setattr(transport, "MAX_BYTES", 10)
            call(operator, FIND, number=7, expect=502)
        connect(server.url, "a-wrong-token")
        assert "status 401" in call(operator, FIND, number=7, expect=502)["message"]
    approval_id = approved(operator, approver, agent=None, tool=CLOSE, target=None, arguments={"number": 7})
    assert "cannot connect" in call(operator, CLOSE, number=7, approval_id=approval_id, expect=502)["message"]
    assert operator.get(f"/approvals/{approval_id}")["outcome"] == "failed"


@pytest.mark.parametrize(
    ("breaks", "outcome", "closed"),
    [([True], "succeeded", [7]), ([True] * 10, "failed", []), ([False, True], "unknown", [])],
    ids=["once as it opens", "whenever it opens", "with the call sent"],
)
def test_a_broken_session_is_opened_again_only_if_the_call_was_not_sent(
    tracker, operator, approver, breaks, outcome, closed
):
    approval_id = approved(operator, approver, agent=None, tool=CLOSE, target=None, arguments={"number": 7})
    tracker.breaks += breaks
    reply = operator.send("POST", f"/tools/{CLOSE}/execute", {"arguments": {"number": 7}, "approval_id": approval_id})
    assert (operator.get(f"/approvals/{approval_id}")["outcome"], tracker.closed) == (outcome, closed), reply.content
