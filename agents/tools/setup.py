from agents.tools import policy
from agents.tools.contract import Caller
from approvals import requests
from approvals.models import Approval
from qadra.core.actors import OPERATOR, Actor


def ready() -> None:
    requests.submit = _submit


def _submit(actor: Actor, new: requests.NewApproval) -> Approval:
    actor.require(OPERATOR, to="request an approval")
    caller = Caller(actor=actor, agent=new.agent)
    return policy.request_approval(caller, new.tool, new.target, new.arguments, reason=new.reason)
