"""Deciding whether a reply may be tried again. Nothing that it has done may be done twice."""

from django.db.models import Max

from agents.chat.schemas import MessageResponse
from agents.models.conversations import Conversation, Message
from agents.models.runs import Run
from agents.runs import writes
from approvals.models import ActionOutcome, Approval, ApprovalStatus
from flows.status import ExecutionStatus
from qadra.core.errors import Conflict

ALREADY_ACTED = "already_acted"


def refusal(conversation: Conversation, reply: MessageResponse) -> Conflict | None:
    """Return why a message cannot be retried, or None if it can."""
    # A flow goes on from the node that failed. One that was stopped could only begin again.
    is_stopped_run = reply.status == ExecutionStatus.CANCELLED and reply.run is not None
    if not (reply.status == ExecutionStatus.FAILED or is_stopped_run):
        message = f"only a failed reply or an agent's stopped one can be retried, and this one is {reply.status}"
        return Conflict(message, code="not_failed")
    if not (reply.run or reply.executions):
        return Conflict("the flow has been deleted", code="flow_deleted")
    messages = Message.objects.filter(conversation=conversation.pk)
    if not messages.filter(pk=reply.id, position=messages.aggregate(last=Max("position"))["last"]).exists():
        return Conflict("only the latest reply can be retried, and this one has been followed", code="not_latest")
    if deed := _deed(reply):
        message = f"this reply has {deed}, which a retry could repeat; write a message that says what is left to do"
        return Conflict(message, code=ALREADY_ACTED)
    return None


def _deed(reply: MessageResponse) -> str | None:
    """Return what an agent's reply has set going, if anything. Its retry is a new run, which would not know."""
    if reply.run is None:
        return None
    if reply.executions:
        return f'started the flow "{reply.executions[0].flow_name}"'
    if made := writes.without_approval(reply.run.id):
        return f"called {made[0].action}"
    # From the row, since a withheld run shows no approvals.
    asked = Run.objects.values_list("outcome", flat=True).get(pk=reply.run.id).get("approvals", ())
    for approval in Approval.objects.filter(pk__in=[each["id"] for each in asked]):
        is_void = approval.status in (ApprovalStatus.REJECTED, ApprovalStatus.EXPIRED)
        if not (is_void or approval.outcome == ActionOutcome.FAILED):
            return f"{'called' if approval.outcome else 'asked for'} {approval.tool}"
    return None
