"""An Http connection whose writes need approval."""

import io

import pytest
from django.core.management import call_command

from approvals.models import Approval
from qadra import connections
from tests.agents.conftest import decide
from tests.crashes import lose_worker
from tests.flows.test_cases import differences, save_test
from tests.flows.test_http_urls import wire  # noqa: F401
from tests.flows.test_retry import fork, retry
from tests.flows.test_transient_failures import catching
from tests.graphs import line, node
from tests.standins.base import Reply

AGAIN = {"attempts": 3, "backoff_seconds": 0}


@pytest.fixture
def bank(operator, service):
    def save(url=f"{service.url}/v1", approve_writes=True):
        options = {"approve_writes": approve_writes}
        connections.save(operator.tenant, "bank", url, headers={"X-Key": "hunter2hunter2"}, options=options)

    save()
    return save


@pytest.fixture
def settle(operator, approver):
    """Decides an execution's one request, and gives the execution when it next rests."""

    def settle(execution, verb="approve", **body):
        [question] = execution["waiting"]
        approver.post(f"/approvals/{question['wait_id']}/{verb}", body)
        return operator.until(execution, lambda now: now["status"] != "running" and now["waiting"] != [question])

    return settle


def pays(**config):
    return node("Http", **{"connection": "bank", "method": "POST", "url": "/pay", **config})


def set_rule(approval):
    call_command("tool", "set", "bank__request", "--approval", approval, stdout=io.StringIO())


def sent(service):
    return [(request.method, request.path) for request in service.requests]


def test_a_write_waits_for_approval_and_then_gives_the_same_result(operator, approver, service, bank, settle):
    flow = operator.save(
        line(pays(url="/x/../pay", query={"to": "a b"}, json={"amount": "{{ n }}", "token": "{{ v }}"}))
    )
    given = {"n": 900, "v": "{{ 7 * 7 }}"}
    service.replies["/v1/pay"] = [Reply({"token": "t", "key": "hunter2hunter2"}, 201)] * 2
    paused = operator.run(flow, given)
    [approval] = approver.get("/approvals?status=pending")["results"]
    assert (approval["tool"], service.requests) == ("bank__request", [])
    assert approval["details"] == {
        "Request": f"POST {service.url}/v1/pay?to=a+b",
        "Body": '{\n  "amount": 900,\n  "token": "{{ 7 * 7 }}"\n}',
    }
    assert approval["effect"] == f'Send POST {service.url}/v1/pay, with the connection "bank".'
    approved = settle(paused)
    save_test(operator, approved)
    assert differences(operator, flow) == []

    bank(approve_writes=False)
    results = [done["output"]["n1"] for done in (approved, operator.run(flow, given))]
    for result in results:
        del result["headers"]["date"]
    assert results[0] == results[1]
    assert results[0]["body"] == {"token": "t", "key": "[redacted]"}
    first, second = service.requests
    assert (first.body, first.query, first.headers.keys()) == (second.body, second.query, second.headers.keys())


def test_the_wait_for_an_approval_is_no_part_of_the_nodes_timeout(operator, bank):
    [waiting] = operator.events(operator.run(line(pays(timeout_seconds=30))), "node_waiting")
    assert "deadline" not in waiting["data"]


def test_a_rejection_takes_the_error_edge_and_is_not_asked_again(operator, service, bank, settle):
    paused = operator.run(catching(pays(retry=AGAIN), "{{ error.message }}"))
    bank(approve_writes=False)
    assert (
        settle(paused, "reject", comment="Too much")["output"]["caught"] == "the POST was rejected by april: Too much"
    )
    assert (Approval.objects.count(), service.requests) == (1, [])


def test_each_attempt_retry_fork_and_page_asks_again(operator, service, bank, settle):
    service.replies["/v1/pay"] = [Reply(status=503), Reply({"field": "iban"}, 422), Reply({})]
    failed = settle(settle(operator.run(line(pays(retry={**AGAIN, "only_transient": True})))))
    assert "HTTP 422" in failed["error"]
    done = settle(retry(operator, failed))
    decided = operator.events(done, "call_completed")[0]["seq"]
    assert (done["status"], fork(operator, done, decided)["status"]) == ("completed", "paused")
    assert len(service.requests) == 3

    service.replies["/v1/pay"] = [Reply([1], headers={"Link": "<?page=2>; rel=next"}), Reply([2])]
    second_page = settle(operator.run(line(pays(paginate=True))))
    assert (second_page["status"], len(service.requests)) == ("paused", 4)
    assert settle(second_page)["output"]["n1"]["body"] == [1, 2]


def test_a_read_goes_at_once_but_no_template_header_or_parameter_passes_a_write_for_one(operator, service, bank):
    assert operator.run(line(pays(method="GET")))["status"] == "completed"
    assert operator.run(line(pays(method="{{ m }}")), {"m": "delete"})["status"] == "paused"
    for config in [
        {"method": "GET", "headers": {"X-HTTP-Method-Override": "DELETE"}},
        {"method": "GET", "headers": {"x_method_override": "DELETE"}, "paginate": True},
        {"method": "HEAD", "url": "/pay?%5Fmethod=PUT"},
        {"form": {"_method": "DELETE"}},
    ]:
        assert "overrides the method" in operator.run(line(pays(**config)))["error"]
    assert sent(service) == [("GET", "/v1/pay")]


def test_a_redirect_is_followed_to_read_and_never_to_write(operator, service, bank, settle):
    service.replies["/v1/pay"] = [Reply(status=status, headers={"Location": "/v1/other"}) for status in (307, 303)]
    assert "a write does not follow" in settle(operator.run(line(pays())))["error"]
    assert settle(operator.run(line(pays())))["output"]["n1"]["body"]["path"] == "/v1/other"
    assert sent(service) == [("POST", "/v1/pay"), ("POST", "/v1/pay"), ("GET", "/v1/other")]


def test_a_write_whose_reply_is_lost_is_unknown(operator, bank, wire, settle):  # noqa: F811
    bank(wire.url)
    failed = settle(operator.run(line(pays(method="PUT", url="/hang-up", retry={**AGAIN, "only_transient": True}))))
    assert (failed["error_code"], Approval.objects.get().outcome) == ("outcome_unknown", "unknown")
    assert wire.targets == ["/hang-up"]


def test_replacing_the_connection_says_so_if_that_lifts_the_approvals(service, bank):
    call_command("connection", "add", "bank", service.url, stdout=io.StringIO(), stderr=(warned := io.StringIO()))
    assert "its writes no longer need approval" in warned.getvalue()


def test_whoever_is_asked_to_repeat_a_write_is_told_if_it_may_have_happened(operator, approver, service, bank, settle):
    service.replies["/v1/pay"] = [Reply(status=status) for status in (503, 502, 502)]
    execution = operator.run(line(pays(retry=AGAIN)))
    retry(operator, settle(settle(settle(execution))))
    asked = reversed(approver.get("/approvals")["results"])
    assert ["unknown outcome" in each["asked_because"] for each in asked] == [False, False, True, True]


def test_a_rule_lasts_only_while_the_same_address_needs_approval(operator, service, bank):
    def goes_at_once(*changes):
        set_rule("never")
        for change in changes:
            change()
        return operator.run(line(pays()))["status"] == "completed"

    assert goes_at_once(bank)
    assert not goes_at_once(lambda: bank(approve_writes=False), bank)
    assert not goes_at_once(operator.tenant.connections.all().delete, bank)
    assert not goes_at_once(lambda: bank(f"{service.url}/v2"))


@pytest.mark.parametrize("rule", ["always", "never"])
def test_a_crash_never_repeats_a_write_and_a_retry_then_asks(operator, approver, service, bank, settle, rule):
    set_rule(rule)
    execution = operator.start(line(pays(url="/../held")))
    if rule == "always":
        decide(approver, operator.rested(execution)["waiting"][0]["wait_id"])
    service.wait_for("/held")
    lose_worker()
    failed = operator.until(execution, lambda now: now["error"])
    asking = retry(operator, failed)
    assert (failed["error_code"], asking["status"], len(service.requests)) == ("outcome_unknown", "paused", 1)
    service.gate.set()
    assert settle(asking)["status"] == "completed"


def test_a_rule_reads_the_body_and_whether_the_execution_has_read_anything_untrusted(operator, service, bank):
    set_rule("arguments.body.amount > 500 or untrusted")
    for nodes, status in [
        ([pays(json={"amount": 500})], "completed"),
        ([pays(form={"amount": 5})], "completed"),
        ([pays(json={"amount": 501})], "paused"),
        ([pays(body="amount=5")], "paused"),
        ([node("Http", url=service.url), pays(json={"amount": 5})], "paused"),
    ]:
        assert operator.run(line(*nodes))["status"] == status
    assert len(service.calls("/v1/pay")) == 2


def test_a_request_that_nobody_decides_in_time_takes_the_error_edge(operator, service, bank, settings):
    settings.QADRA_APPROVAL_SECONDS = 0.01
    execution = operator.start(catching(pays(retry=AGAIN), "{{ error.message }}"))
    assert "expired" in operator.until(execution, lambda now: now["output"])["output"]["caught"]
    assert not service.requests
