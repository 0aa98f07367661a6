"""Whoever retries, forks or edits their way to a request is one of its requesters."""

from importlib import import_module

import pytest
from django.apps import apps

from agents.models.custom_agents import Agent
from approvals.models import Approval
from flows.models import Execution, ExecutionRequest
from tests.approvals.test_nodes import RESTARTS, path_of, sign_off
from tests.flows.test_retry import fork, redraw, retry
from tests.graphs import asks, line, node, sets
from tests.pages.conftest import visit
from tests.tools.conftest import RESTART


@pytest.fixture
def both(member):
    return member("bo", "operator", "approver")


def rejected(operator, approver, flow):
    execution = operator.run(flow)
    approver.post(f"{path_of(execution)}/reject")
    return operator.rested(execution)


def is_barred(member, path):
    """Whether the member is refused this decision, and is not offered it either."""
    is_offered = path.rpartition("/")[2] in visit(member).get("/inbox/").content.decode()
    return (member.post(f"{path}/approve", expect=403)["code"], is_offered) == ("own_request", False)


def test_whoever_retries_cannot_approve_and_the_record_names_them(operator, approver, both, docker):
    again = retry(both, rejected(operator, approver, line(RESTARTS)))
    assert is_barred(both, path_of(again))
    assert "Requested by bo, olive" in visit(approver).get("/inbox/").words
    approver.post(f"{path_of(again)}/approve")
    assert (both.rested(again)["status"], docker.restarted) == ("completed", ["checkout"])
    record = approver.get(path_of(again))
    assert (record["requested_by"], record["requesters"], record["executed_by"]) == ("bo", ["bo", "olive"], "bo")


def test_a_requester_stays_one_through_later_retries_and_after_the_origin_is_gone(operator, approver, both, docker):
    first = rejected(both, approver, line(RESTARTS))
    forked = fork(operator, first, 1)
    approver.post(f"{path_of(forked)}/reject")
    Execution.objects.filter(pk=first["id"]).delete()
    assert is_barred(both, path_of(retry(operator, operator.rested(forked))))


def test_whoever_forks_cannot_approve_in_a_sub_flow_either(operator, both):
    paused = operator.run(line(node("SubFlow", flow=sign_off(), input={"sum": "{{ sum }}"})), {"sum": 1})
    assert is_barred(both, path_of(fork(both, paused, 1, state={"sum": 9000})))
    both.post(f"{path_of(paused)}/approve")


def test_whoever_edits_a_flow_that_is_then_retried_cannot_approve(operator, approver, both, docker):
    failed = rejected(operator, approver, flow := operator.save(line(RESTARTS)))
    redraw(both, flow, line(node("Tool", **RESTART | {"target": "console"})))
    assert is_barred(both, path_of(retry(operator, failed, latest=True)))


def test_a_flows_earlier_author_may_approve_and_so_may_someone_who_only_tidied_it(operator, approver, both, docker):
    failed = rejected(operator, approver, flow := both.save(line(RESTARTS)))
    moved = line(RESTARTS)
    moved["nodes"][0]["position"] = {"x": 40, "y": 80}
    redraw(both, flow, moved)
    both.post(f"{path_of(retry(operator, failed, latest=True))}/approve")


def test_whoever_edits_a_sub_flow_under_a_running_execution_cannot_approve(operator, both, docker):
    inner = operator.save(line(sets()))
    paused = operator.run(line(asks(), node("SubFlow", flow=inner["name"])))
    redraw(both, inner, line(RESTARTS))
    assert is_barred(both, path_of(operator.answer(paused)))


def test_what_an_agent_asks_for_in_a_retry_is_the_retriers_too(operator, both, docker, model):
    Agent.objects.create(tenant=operator.tenant, name="fixer", instructions="Fix it.", tools=["restart_container"])
    flow = line(node("Agent", agent="fixer", prompt="Fix checkout"))
    model.replies += ["Nothing to do.", [("restart_container", {"target": "checkout"})], "I asked."]
    fork(both, operator.run(flow), 1)
    [asked] = both.get("/approvals")["results"]
    assert is_barred(both, f"/approvals/{asked['id']}")


def test_upgrading_bars_the_retrier_from_a_request_that_is_pending(operator, approver, both, docker):
    again = retry(both, rejected(operator, approver, line(RESTARTS)))
    ExecutionRequest.objects.all().delete()
    Approval.objects.update(requested_by="olive", also_requested_by=[])
    import_module("flows.migrations.0003_stored_executions").name_requesters(apps, None)
    import_module("agents.migrations.0003_stored_requesters").add_requesters(apps, None)
    assert is_barred(both, path_of(again))


def test_the_audit_log_has_each_decision_and_not_its_text(operator, approver, admin, docker):
    rejected(operator, approver, line(RESTARTS))
    approver.post(f"{path_of(operator.run(sign_off(), {'sum': 4711}))}/approve", {"comment": "A private remark"})
    log = visit(admin).get("/admin/core/auditentry/?q=april").words
    assert "april rejected approval restart_container on checkout" in log
    assert "april approved approval The sign-off sign" in log
    assert ("4711" in log, "private remark" in log) == (False, False)
