from functools import partial

import pytest

from tests import services
from tests.api import at_once
from tests.graphs import asks, graph, line, node, sets, visits
from tests.privacy import keep_to
from tests.standins.base import Reply
from tests.standins.docker import Docker
from tests.tools.conftest import RESTART

RESTARTS = node("Tool", **RESTART, reason="It hangs")


def sign_off(**data):
    sign = node("Approval", message="Pay {{ sum }}?", details={"sum": "{{ sum }}"}, **data)
    return graph("start>sign sign:approved>end sign:rejected>end_no sign:expired>end_late", sign=sign)


def path_of(execution):
    [waiting] = [each for each in execution["waiting"] if each["kind"] == "approval"]
    return f"/approvals/{waiting['wait_id']}"


@pytest.mark.parametrize(("how", "status", "end"), [("approve", "approved", "end"), ("reject", "rejected", "end_no")])
def test_a_decision_resumes_the_flow_on_its_handle(operator, user, approver, how, status, end):
    execution = user.run(operator.save(sign_off()), {"sum": 12})
    asked = approver.get(path_of(execution))
    assert (asked["reason"], asked["details"], asked["requested_by"]) == ("Pay 12?", {"sum": 12}, "uma")
    approver.post(f"{path_of(execution)}/{how}", {"comment": "Seen"})
    done = user.rested(execution)
    assert (done["output"]["sign"], visits(done)[end]) == (
        {"status": status, "decided_by": "april", "comment": "Seen"},
        1,
    )


def test_whoever_started_it_can_neither_sign_nor_answer_it(admin):
    execution = admin.run(sign_off(), {"sum": 1})
    admin.post(f"{path_of(execution)}/approve", expect=403)
    admin.answer(execution, {"status": "approved"}, expect=409)
    assert admin.read(execution)["status"] == "paused"


def test_a_named_role_signs_and_no_other_does(operator, admin, approver, member):
    execution = operator.run(sign_off(role="finance"), {"sum": 1})
    for who in (admin, approver):
        who.post(f"{path_of(execution)}/approve", expect=403)
    assert approver.get("/approvals")["results"] == []
    member("fay", "finance").post(f"{path_of(execution)}/approve")
    assert operator.rested(execution)["status"] == "completed"


def test_it_expires_with_its_question_and_with_its_execution(operator, approver):
    late = operator.start(sign_off(expires_seconds=0.2), {"sum": 1})
    assert operator.until(late, lambda now: now["status"] == "completed")["output"]["sign"]["status"] == "expired"
    cancelled = operator.run(sign_off(), {"sum": 1})
    operator.cancel(cancelled)
    approver.post(f"{path_of(cancelled)}/approve", expect=409)
    operator.call("DELETE", f"/flows/{cancelled['flow_id']}")
    assert [each["status"] for each in approver.get("/approvals")["results"]] == ["expired", "expired"]


def test_a_decision_and_a_cancel_at_once_agree_on_what_happened(operator, approver):
    flow = operator.save(line(node("SubFlow", flow=sign_off(), input={"sum": 1}), asks()))
    for _ in range(4):
        execution = operator.run(flow)
        decide = partial(approver.send, "POST", f"{path_of(execution)}/approve")
        decided, _ = at_once(decide, partial(operator.cancel, execution))
        assert approver.get(path_of(execution))["status"] == {200: "approved", 409: "expired"}[decided.status_code]


def test_a_private_executions_request_is_read_only_by_those_who_decide(operator, user, approver):
    path = path_of(keep_to(user, user.run(operator.save(sign_off()), {"sum": "a private sum"})))
    assert ["private sum" in str(who.get(path)) for who in (user, approver, operator)] == [True, True, False]


def test_a_risky_tool_waits_and_then_does_just_what_was_approved(operator, user, approver, docker):
    restart = node("Tool", tool="restart_container", target="{{ which }}")
    flow = graph("start>restart>end start>ask>swap>end", restart=restart, ask=asks(), swap=sets(which="console"))
    execution = user.answer(paused := user.run(operator.save(flow), {"which": "checkout"}), node_id="ask")
    assert (execution["status"], execution["state"]["which"], docker.restarted) == ("paused", "console", [])
    approver.post(f"{path_of(paused)}/approve")
    assert user.rested(execution)["output"]["restart"]["restarted"] == "checkout"
    assert (approver.get(path_of(paused))["status"], docker.restarted) == ("consumed", ["checkout"])


def test_a_rejected_or_expired_tool_does_nothing(operator, approver, docker):
    rejected = operator.run(line(RESTARTS))
    approver.post(f"{path_of(rejected)}/reject")
    assert '"rejected" handle' in operator.rested(rejected)["error"]
    late = operator.start(graph("start>restart:expired>end", restart=node("Tool", **RESTART, expires_seconds=0.1)))
    operator.until(late, lambda now: now["status"] == "completed")
    assert not docker.requests


def test_nobody_is_asked_about_a_call_that_the_policy_refuses(operator, docker):
    execution = operator.run(line(node("Tool", tool="restart_container", target="database")))
    assert "not an allowed target" in execution["error"]
    assert operator.get("/approvals")["results"] == []
    assert operator.get("/tools/calls")["results"][0]["execution_id"] == execution["id"]


def test_a_second_attempt_needs_a_second_approval(operator, approver, docker):
    docker.fault = Reply({"message": "no luck"}, 500)
    first = operator.run(line(node("Tool", **RESTART, retry={"attempts": 2, "backoff_seconds": 0})))
    approver.post(f"{path_of(first)}/approve")
    second = operator.rested(first)
    assert (second["status"], path_of(second) != path_of(first), docker.restarted) == ("paused", True, ["checkout"])


def test_a_flows_approval_cannot_be_spent_from_outside(operator, approver, docker, worker):
    execution = operator.run(line(RESTARTS))
    use = RESTART | {"approval_id": execution["waiting"][0]["wait_id"]}
    assert "only the flow" in operator.post("/tools/restart_container/execute", use, expect=403)["message"]


def test_cancelling_a_restart_in_flight_leaves_its_outcome_unknown(operator, approver, docker):
    docker.gate.clear()
    execution = operator.run(line(RESTARTS))
    approver.post(f"{path_of(execution)}/approve")
    services.eventually(lambda: docker.restarted)
    operator.cancel(execution)
    services.eventually(lambda: approver.get(path_of(execution))["outcome"] == "unknown")


def test_a_crash_during_a_restart_is_shown_and_never_repeats_it(embedded):
    embedded.env["QADRA_LEASE_SECONDS"] = "1"
    with Docker() as docker:
        docker.gate.clear()
        embedded.quick_json("connection", "add", "engine", docker.url, "--kind", "docker")
        embedded.quick_json("tool", "allow", "restart_container", "checkout")
        operator, approver = embedded.member("olive", "operator"), embedded.member("april", "approver")
        server = embedded.serve()
        execution = operator.run(line(RESTARTS))
        approver.post(f"{path_of(execution)}/approve")
        services.eventually(lambda: docker.restarted)
        server.kill()
        server.wait()
        embedded.serve()
        assert "is unknown" in operator.rested(execution)["error"]
        assert (approver.get(path_of(execution))["outcome"], docker.restarted) == ("unknown", ["checkout"])
