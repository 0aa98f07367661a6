from agents.mcp import listings
from agents.ops import tools as ops
from agents.sql import tools as sql
from agents.tools import node, policy, registry
from agents.tools.contract import Caller
from approvals import requests
from approvals.models import Approval
from flows.nodes import registry as nodes
from qadra import connections
from qadra.core import periodic
from qadra.core.actors import OPERATOR, Actor


def ready() -> None:
    registry.register(*sql.TOOLS, *ops.TOOLS)
    registry.add_source(listings.tools_of)
    connections.saved.connect(listings.on_saved)
    periodic.add(listings.refresh_due, every=30)
    nodes.register(node.Tool)
    requests.submit = _submit


def _submit(actor: Actor, new: requests.NewApproval) -> Approval:
    actor.require(OPERATOR, to="request an approval")
    caller = Caller(actor=actor, agent=new.agent)
    return policy.request_approval(caller, new.tool, new.target, new.arguments, reason=new.reason)
