from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from agents.tools.contract import Tool
from approvals import public
from approvals.models import Approval
from qadra import connections
from tests.api import at_once
from tests.tools.conftest import RESTART, allow, approved, call, tenant
from tests.tools.test_policy import command

pytestmark = pytest.mark.usefixtures("docker")


def restart(member, approval_id, **changes):
    return member.send("POST", "/tools/restart_container/execute", RESTART | {"approval_id": approval_id} | changes)


def test_an_approval_records_who_asked_decided_and_executed_it(operator, approver, admin, docker):
    asked = operator.post("/approvals", RESTART | {"reason": "It hangs"}, expect=201)
    assert asked["status"] == "pending"
    assert asked["effect"] == f'Stop and start the container "checkout" on the Docker engine "engine" ({docker.url}).'
    assert restart(operator, asked["id"]).status_code == 403
    assert approver.post(f"/approvals/{asked['id']}/approve", {"comment": "Go"})["status"] == "approved"
    assert not docker.restarted
    assert restart(admin, asked["id"]).status_code == 200
    done = approver.get(f"/approvals/{asked['id']}")
    assert [done[who] for who in ("requested_by", "decided_by", "executed_by")] == ["olive", "april", "ada"]
    assert done["created_at"] < done["decided_at"] < done["executed_at"]
    assert (done["status"], done["outcome"], done["result"]["restarted"]) == ("consumed", "succeeded", "checkout")
    assert (restart(operator, asked["id"]).status_code, docker.restarted) == (409, ["checkout"])


def test_of_twenty_concurrent_executions_exactly_one_acts(operator, approver, docker):
    replies = at_once(*[partial(restart, operator, approved(operator, approver))] * 20)
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 19
    assert docker.restarted == ["checkout"]


def test_another_target_tool_agent_tenant_or_role_is_refused_and_spends_nothing(operator, approver, outsider, docker):
    connections.save(tenant("elsewhere"), "engine", docker.url, kind="docker")
    allow("restart_container", "checkout", within="elsewhere")
    approval_id = approved(operator, approver)
    for change in ({"target": "console"}, {"agent": None}):
        assert restart(operator, approval_id, **change).json()["error"]["code"] == "approval_mismatch"
    assert (
        "another tool"
        in call(operator, "docker_read", "checkout", agent="ops", approval_id=approval_id, expect=403)["message"]
    )
    assert [restart(who, approval_id).status_code for who in (outsider, approver)] == [404, 403]
    assert not docker.requests
    assert restart(operator, approval_id).status_code == 200


def test_it_is_bound_to_its_exact_arguments_in_any_order(operator, approver, register):
    async def pay(call):
        return call.arguments

    register(Tool(name="pay", description="Pays.", run=pay, arguments={"type": "object"}))
    approval_id = approved(operator, approver, tool="pay", agent=None, target=None, arguments={"sum": 1, "to": "ann"})
    for other in ({"sum": 2, "to": "ann"}, {"sum": True, "to": "ann"}, {"sum": 1}, {"sum": 1, "to": "ann", "x": 0}):
        assert "other arguments" in call(operator, "pay", approval_id=approval_id, expect=403, **other)["message"]
    assert call(operator, "pay", approval_id=approval_id, to="ann", sum=1) == {"to": "ann", "sum": 1}


def test_redefining_a_target_voids_what_was_approved_for_it(operator, approver, docker):
    approval_id = approved(operator, approver)
    allow("restart_container", "checkout", "console")
    assert "redefined" in restart(operator, approval_id).json()["error"]["message"]
    assert not docker.restarted


def test_only_an_operator_asks_and_only_for_what_the_policy_allows(operator, approver, user):
    for who in (user, approver):
        who.post("/approvals", RESTART, expect=403)
    for change, status in (({"target": "db"}, 403), ({"agent": "data"}, 403), ({"tool": "docker_read"}, 400)):
        operator.post("/approvals", RESTART | change, expect=status)
    assert not Approval.objects.exists()


def test_only_another_approver_of_the_tenant_decides(admin, operator, approver, user, outsider):
    path = f"/approvals/{admin.post('/approvals', RESTART)['id']}"
    assert admin.post(f"{path}/approve", expect=403)["code"] == "own_request"
    for who, status in ((operator, 403), (user, 403), (outsider, 404)):
        who.post(f"{path}/approve", expect=status)
    for who in (user, outsider):
        who.get(path, expect=404)
        assert who.get("/approvals")["results"] == []
    assert [who.get(path)["can_decide"] for who in (admin, operator, approver)] == [False, False, True]
    assert approver.post(f"{path}/reject")["status"] == "rejected"
    assert "rejected by april" in approver.post(f"{path}/approve", expect=409)["message"]
    assert restart(operator, path.rpartition("/")[2]).status_code == 403


def test_of_concurrent_decisions_one_stands(operator, approver):
    path = f"/approvals/{operator.post('/approvals', RESTART)['id']}"
    replies = at_once(*[partial(approver.send, "POST", f"{path}/{how}") for how in ("approve", "reject") * 4])
    [won] = [reply.json() for reply in replies if reply.status_code != 409]
    assert approver.get(path)["status"] == won["status"]


def test_a_request_expires_and_so_does_an_approval_that_is_not_used(operator, approver, docker):
    unused, pending = approved(operator, approver), operator.post("/approvals", RESTART)["id"]
    assert Approval.objects.exclude(expires_at=None).update(expires_at=timezone.now()) == 2
    assert approver.post(f"/approvals/{pending}/approve", expect=409)["code"] == "approval_expired"
    assert "expired" in restart(operator, unused).json()["error"]["message"]
    counts = [
        len(approver.get(f"/approvals?status={status}")["results"]) for status in ("pending", "approved", "expired")
    ]
    assert (counts, docker.restarted) == ([0, 0, 2], [])


def test_a_call_that_never_reported_has_an_unknown_outcome(operator, approver):
    approval_id, lost = approved(operator, approver), timezone.now() - timedelta(seconds=1)
    Approval.objects.update(recorded_status="consumed", recorded_outcome="running", outcome_due=lost)
    assert approver.get(f"/approvals/{approval_id}")["outcome"] == "unknown"
    assert "unknown" in restart(operator, approval_id).json()["error"]["message"]


def test_the_command_line_needs_a_second_person_too(approver, docker):
    asked = command("approval", "request", "restart_container", "checkout", "--reason", "It hangs")
    with pytest.raises(SystemExit):
        command("approval", "approve", asked["id"])
    assert [each["id"] for each in command("approval", "list")["results"]] == [asked["id"]]
    assert command("approval", "approve", asked["id"], "--as", "april")["decided_by"] == "april"
    command("tool", "call", "restart_container", "checkout", "--approval", asked["id"])
    assert (command("approval", "show", asked["id"])["outcome"], docker.restarted) == ("succeeded", ["checkout"])


def test_python_code_decides_as_a_member(operator, approver):
    for decide, status in ((public.approve, "approved"), (public.reject, "rejected")):
        decide(approval_id := operator.post("/approvals", RESTART)["id"], user="april")
        assert public.get(approval_id)["status"] == status
