from flows.services import catalog
from qadra.core.actors import Actor
from tests.agents.conftest import decide, told
from tests.tools.conftest import approved, call


def test_the_support_agent_looks_up_the_order_and_waits_before_it_refunds(user, approver, model):
    [example] = [example for example in catalog.examples() if example.name == "support-agent"]
    flow = catalog.import_file(Actor.system(user.tenant), example)
    looks_up = ("sql_query", {"sql": "SELECT status, total FROM orders WHERE id = 14"})
    model.replies = [[looks_up], [("demo_refund", {"order_id": 14, "reason": "It broke."})], "It is refunded."]
    [request] = (paused := user.run({"id": str(flow.id)}))["waiting"]
    assert request["prompt"] == "Refund order 14 of the demo shop in full.\n\nIt broke."
    decide(approver, request["wait_id"])
    assert user.rested(paused)["output"] == {"answer": "It is refunded."}
    assert all(words in told(model) for words in ('["paid",78.0]', '"refunded":78'))


def test_the_demo_shop_refunds_only_an_order_that_is_paid(operator, approver):
    for order_id, words in [(29, 'order 29 is "refunded"'), (999, "has no order 999")]:
        approval_id = approved(
            operator, approver, agent=None, tool="demo_refund", target=None, arguments={"order_id": order_id}
        )
        assert words in call(operator, "demo_refund", approval_id=approval_id, order_id=order_id, expect=502)["message"]
