"""Retries, error handles, timeouts, cancelling and the safety rails."""

import pytest

from flows.engine import leases
from tests.graphs import graph, line, node, sets, visits, when
from tests.services import eventually
from tests.standins.base import Reply

AGAIN = {"attempts": 3, "backoff_seconds": 0.01}


def test_a_node_is_tried_again_with_the_same_idempotency_key(operator, service):
    service.replies["/pay"] = [Reply(status=503), Reply(status=500)]
    done = operator.run(line(node("Http", url=f"{service.url}/pay", method="POST", retry=AGAIN)))
    assert (done["status"], visits(done)["n1"], len(service.requests)) == ("completed", 1, 3)
    assert len({request.headers["Idempotency-Key"] for request in service.requests}) == 1


def test_each_visit_has_its_own_idempotency_key(operator, service):
    pay = node("Http", url=f"{service.url}/pay", method="POST")
    operator.run(graph("start>each:body>pay each:done>end", each=node("Loop", items=[1, 1]), pay=pay))
    assert len({request.headers["Idempotency-Key"] for request in service.requests}) == 2


def test_the_last_failure_takes_the_error_handle(operator):
    done = operator.run(
        graph("start>bad>end bad:error>mend>end", bad=node("SetState", values={"a": "{{ b }}"}, retry=AGAIN))
    )
    assert done["output"] == {"error": {"node_id": "bad", "message": '"b" is not set'}}
    assert [event["data"]["attempt"] for event in operator.events(done, "node_failed")] == [1, 2, 3]


def test_a_failure_with_no_error_edge_cancels_the_other_branches(operator):
    flow = graph("start>nap>end start>a>large:true>end", nap=node("Wait", seconds=600), large=when("amount > 1"))
    done = operator.run(flow, {"Amount": 5})
    assert done["error"] == 'node "large": "amount" is not set; did you mean "Amount"?'
    assert [done["node_states"][name]["status"] for name in ("large", "nap")] == ["failed", "cancelled"]


def test_a_timeout_interrupts_a_call(operator, service):
    done = operator.run(line(node("Http", url=f"{service.url}/held", timeout_seconds=0.1)))
    assert (done["error"], done["error_code"]) == ('node "n1": it timed out after 0.1 s', "timeout")


def test_a_long_wait_holds_no_worker_and_stays_running(operator):
    waiting = operator.until(operator.start(line(node("Wait", seconds=1.5))), lambda now: visits(now)["n1"])
    eventually(lambda: not leases.held())
    assert (waiting["status"], operator.rested(waiting)["status"]) == ("running", "completed")


def test_nothing_starts_after_a_cancel_during_a_slow_call(operator, service):
    slow, after = (node("Http", url=f"{service.url}/{path}") for path in ("held", "after"))
    execution = operator.start(line(slow, after))
    service.wait_for("/held")
    cancelled = operator.cancel(execution)
    eventually(lambda: not leases.held())
    service.gate.set()
    assert operator.read(execution) == cancelled
    assert (cancelled["status"], cancelled["node_states"]["n1"]["status"]) == ("cancelled", "cancelled")
    assert not service.calls("/after")
    assert operator.cancel(execution, expect=409)["code"] == "already_ended"


def test_a_busy_loop_can_be_cancelled(operator, rails):
    rails(steps=10**9)
    execution = operator.start(graph("start>a>b>a"))
    operator.until(execution, lambda now: visits(now)["a"] > 20)
    cancelled = operator.cancel(execution)
    eventually(lambda: not leases.held())
    last = operator.events(execution)[-1]
    assert (last["event"], last["seq"]) == ("flow_cancelled", cancelled["seq"])
    assert operator.read(execution)["status"] == "cancelled"


def test_a_result_over_the_size_limit_is_one_clear_failure(operator, service, rails):
    rails(state_bytes=5000)
    service.replies["/big"] = [Reply(b"x" * 6000)]
    done = operator.run(graph("start>get>end get:error>end", get=node("Http", url=f"{service.url}/big", retry=AGAIN)))
    assert (done["status"], len(service.requests)) == ("failed", 1)
    assert "5,000 bytes" in done["error"]


def forever(**loop):
    return graph("start>more:body>a more:done>end", more=node("Loop", **{"while": "true"}, **loop))


@pytest.mark.parametrize(
    ("rail", "limit", "flow"),
    [
        ("steps", 20, graph("start>a>b>a")),
        ("loop_rounds", 5, forever()),
        ("depth", 3, line(node("SubFlow", flow="itself", retry=AGAIN))),
        ("children", 5, line(node("Map", items=[1, 2], flow=line(node("Map", items=[1, 2, 3], flow=line()))))),
        ("state_bytes", 3000, graph("start>a>b>a", a=sets(text="{{ text | default('x') * 2 }}"))),
        ("state_bytes", 3000, forever(collect="'x' * 100")),
        ("json_depth", 10, graph("start>a>b>a", a=sets(deep="{{ [deep | default(1)] }}"))),
        (
            "template_seconds",
            0.05,
            line(sets(a="{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}")),
        ),
        ("code_seconds", 0.1, line(node("Code", code="def main():\n  while True: pass", retry=AGAIN))),
        ("code_bytes", 10**7, line(node("Code", code="def main(): return len('x' * 10**9)"))),
        ("attempt_seconds", 0.1, line(node("Code", code="def main():\n  while True: pass"))),
    ],
)
def test_a_safety_rail_fails_the_execution_by_name_and_is_not_retried(operator, rails, rail, limit, flow):
    rails(**{rail: limit})
    done = operator.run(operator.save(flow, name="itself"))
    assert (done["status"], done["error_code"]) == ("failed", f"rail_{rail}")
    assert f"QADRA_MAX_{rail.upper()}" in done["error"]
    assert len(operator.events(done, "flow_failed")) == 1
    assert not any("retry_at" in event["data"] for event in operator.events(done))


def test_a_loop_fails_past_its_own_max_iterations(operator):
    done = operator.run(forever(max_iterations=3))
    assert (visits(done)["a"], "max_iterations of 3" in done["error"]) == (3, True)
