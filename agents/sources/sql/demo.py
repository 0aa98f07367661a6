"""A risky tool of the demo shop, with which to try approvals before any real action is connected."""

from typing import Any

from pydantic import Field

from agents.sources.sql import tools
from agents.tools.contract import Arguments, Call, Target, Tool, ToolError


class RefundArguments(Arguments):
    order_id: int = Field(ge=1, le=10**9, description="The order's id in the table `orders`.")


async def _refund(call: Call) -> dict[str, Any]:
    """Check the order and return a receipt. The shop is built afresh for each call, so nothing stays changed."""
    order_id = call.arguments.order_id
    query = tools.QueryArguments(sql="SELECT status, total FROM orders WHERE id = :id", parameters={"id": order_id})
    rows = (await tools.query(Call(caller=call.caller, target=Target(name=tools.DEMO), arguments=query)))["rows"]
    if not rows:
        raise ToolError(f"the demo shop has no order {order_id}")
    [(status, total)] = rows
    if status != "paid":
        raise ToolError(f'order {order_id} is "{status}", and only a paid order can be refunded')
    return {"order_id": order_id, "refunded": total}


REFUND = Tool(
    name="demo_refund",
    description="Refunds a paid order of the demo shop in full. The shop is made up, so no money moves.",
    run=_refund,
    arguments=RefundArguments,
    effect=lambda call: f"Refund order {call.arguments.order_id} of the demo shop in full.",
)
