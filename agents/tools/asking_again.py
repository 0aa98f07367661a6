"""What an approver is told when a node asks to make a write again."""

from dataclasses import replace

from django.db.models import Q

from agents.tools.permits import Permit
from approvals.models import ActionOutcome, Approval, ApprovalStatus, has_status
from flows.models import Execution
from flows.nodes.contract import Step

ASKED_BEFORE = "An earlier attempt of this call needed an approval."
MAY_HAVE_HAPPENED = "An earlier try of this call has an unknown outcome. Check the target before you approve."


def is_retried(step: Step) -> bool:
    """Return whether a person has retried or forked the execution, and so wants it to go on."""
    return Execution.objects.filter(pk=step.context.root_id).exclude(origin_kind="").exists()


def explained(step: Step, permit: Permit, *, is_in_doubt: bool = False) -> Permit:
    """Return a permit that says why its approval is asked for, even if the rule would now let the call through."""
    if is_in_doubt or _follows_unknown_outcome(step, permit):
        return replace(permit, asked_because=MAY_HAVE_HAPPENED)
    return replace(permit, asked_because=permit.asked_because or ASKED_BEFORE)


def _follows_unknown_outcome(step: Step, permit: Permit) -> bool:
    """Return whether this repeats an approved write whose outcome is unknown. A retry's journal has no failed calls."""
    if step.attempt == 1 and not is_retried(step):
        return False
    used = Approval.objects.filter(
        Q(execution=step.context.execution_id) | Q(arguments=permit.exact_action().arguments),
        has_status(ApprovalStatus.CONSUMED),
        tenant=step.context.tenant_id,
        tool=permit.tool.name,
        node_id=step.node_id,
    )
    last = used.order_by("created_at").last()
    return last is not None and last.outcome == ActionOutcome.UNKNOWN
