"""Which failures are tried again, when, and what the error edge is told."""

import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from qadra import connections
from tests.flows.test_cases import differences, save_test
from tests.graphs import graph, line, node
from tests.openapi.conftest import connect, openapi, operation
from tests.services import eventually
from tests.standins.base import Reply

SPARING = {"attempts": 3, "backoff_seconds": 0, "only_transient": True}


def catching(failing, output="{{ error }}"):
    return graph("start>call>end call:error>end_bad", call=failing, end_bad=node("End", output={"caught": output}))


def attempts(api, execution):
    return len(api.events(execution, "node_failed"))


@pytest.fixture
def closed_url():
    """The URL of a port that is held, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_only_transient_failures_are_tried_again_if_the_node_says_so(operator, service, closed_url):
    flow = operator.save(line(node("Http", url=service.url, retry=SPARING)))
    for status, expected in {400: 1, 404: 1, 422: 1, 408: 3, 425: 3, 429: 3, 500: 3, 503: 3}.items():
        service.replies["/"] = [Reply(status=status)] * 3
        assert attempts(operator, operator.run(flow)) == expected, status

    refused, unreachable = node("Http", url=f"{service.url}/bad"), node("Http", url=closed_url)
    service.replies |= {"/bad": [Reply(status=422)] * 10, "/busy": [Reply(status=503)] * 3}
    for failing, retry, expected in [
        (refused, {**SPARING, "only_transient": False}, 3),
        (unreachable, SPARING, 3),
        (node("Http", url=f"{service.url}/held", timeout_seconds=0.01), SPARING, 3),
        (node("Http", url=closed_url, paginate=True), SPARING, 3),
        (node("Http", url=f"{service.url}/bad", paginate=True), SPARING, 1),
        (node("Http", url="{{ unset }}"), SPARING, 1),
        (node("ReadDocument", url=f"{service.url}/busy"), SPARING, 3),
        (node("SubFlow", flow=line(unreachable)), SPARING, 3),
        (node("SubFlow", flow=line(refused)), SPARING, 1),
    ]:
        done = operator.run(line(node(failing["type"], **failing["data"], retry=retry)))
        assert attempts(operator, done) == expected, done["error"]


def test_a_model_that_is_down_is_tried_again_and_one_that_refuses_the_request_is_not(operator, model):
    for asking in (
        node("LLM", prompt="Hi", retry=SPARING),
        node("Agent", prompt="Hi", instructions="Help.", tools=["knowledge_search"], retry=SPARING),
    ):
        for status, expected in {500: 3, 422: 1, 401: 1}.items():
            model.replies[:] = [Reply({"error": {"message": "No."}}, status)] * 12
            done = operator.run(line(asking))
            assert attempts(operator, done) == expected, done["error"]


def test_a_retry_waits_as_long_as_the_service_asks(operator, service):
    later, calls = datetime.now(UTC) + timedelta(hours=1), {"url": service.url}
    for asked, failing in [
        ("3600", node("Http", **calls, retry=SPARING)),
        (format_datetime(later, usegmt=True), node("Http", **calls, paginate=True, retry={"attempts": 2})),
        ("3600.5", node("SubFlow", flow=line(node("Http", **calls)), retry=SPARING)),
    ]:
        service.replies["/"] = [Reply(status=429, headers={"Retry-After": asked})]
        execution = operator.start(line(failing))
        [failed] = eventually(lambda execution=execution: operator.events(execution, "node_failed"))
        assert datetime.fromisoformat(failed["data"]["retry_at"]) >= later - timedelta(seconds=1)
    assert len(service.requests) == 3


def test_the_error_edge_gets_the_status_and_the_body_without_secrets_and_within_bounds(operator, service):
    connections.save(operator.tenant, "crm", service.url, headers={"X-Key": "hunter2hunter2"})

    def caught(reply, **config):
        service.replies["/"] = [reply]
        return operator.run(catching(node("Http", connection="crm", **config)))["output"]["caught"]

    for config in ({}, {"paginate": True}):
        error = caught(Reply({"field": "email", "key": "hunter2hunter2"}, 422), **config)
        assert (error["node_id"], error["status"]) == ("call", 422)
        assert error["body"] == {"field": "email", "key": "[redacted]"}
    assert caught(Reply(b"{oops", 500, {"Content-Type": "application/json"}))["body"] == "{oops"
    assert len(caught(Reply(["x" * 100_000], 500))["body"]) == 64_000


def test_an_openapi_tool_is_spared_and_reports_its_reply_in_the_same_way(operator, service):
    connect(service.url, openapi({"/order": {"get": operation("order")}}))
    service.replies["/order"] = [Reply(status=503), Reply({"field": "id"}, 422)]
    done = operator.run(
        catching(node("Tool", tool="shop__order", retry=SPARING), "{{ [error.status, error['body']] }}")
    )
    assert (done["output"]["caught"], attempts(operator, done)) == ([422, {"field": "id"}], 2)


def test_with_no_reply_the_status_is_null_or_left_out_if_the_flow_never_reads_it(operator, service, closed_url):
    unreachable = node("Http", url=closed_url)
    assert operator.run(catching(unreachable, "{{ [error.status == 404, error.body] }}"))["output"]["caught"] == [
        False,
        None,
    ]
    assert list(operator.run(catching(unreachable))["output"]["caught"]) == ["node_id", "message"]


def test_a_saved_test_keeps_the_status_and_which_attempt_was_the_last(operator, service):
    calls = node("Http", url=service.url, retry=SPARING)
    for flow in (operator.save(catching(calls)), operator.save(line(calls))):
        service.replies["/"] = [Reply(status=503), Reply({"field": "email"}, 422)]
        save_test(operator, operator.run(flow))
        assert differences(operator, flow) == []
