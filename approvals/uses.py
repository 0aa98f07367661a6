"""Using an approval. It is marked as used first, so a crash can lose its action but never repeat it."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from approvals.models import ActionOutcome, Approval, ApprovalStatus, has_status
from approvals.requests import Action
from approvals.signers import Signers
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Forbidden

GRACE_SECONDS = 10


def consume(
    actor: Actor, approval_id: UUID, action: Action, *, signers: Signers, execution_id: UUID | None, seconds: float
) -> None:
    """Take the one use of an approval, for an action that ends within `seconds`. The caller then owes a `record`.

    `signers` are those that the tool's rule names now, which may ask for more than it did when the request was made.
    """
    rows = Approval.objects.filter(tenant=actor.tenant, pk=approval_id)
    approval = db.one(rows, "approval")
    _require_match(approval, action, execution_id)
    if approval.status != ApprovalStatus.CONSUMED and (why := signers.unmet_by(approval)):
        raise Forbidden(f"{why}; ask again", code="approval_mismatch")
    now = timezone.now()
    with db.one_write():
        taken = rows.filter(has_status(ApprovalStatus.APPROVED)).update(
            recorded_status=ApprovalStatus.CONSUMED,
            executed_by=approval.requested_by if approval.node_id else actor.recorded_name,
            executed_at=now,
            expires_at=None,
            error="",
            recorded_outcome=ActionOutcome.RUNNING,
            outcome_due=now + timedelta(seconds=seconds + GRACE_SECONDS),
        )
    if not taken:
        raise _refusal(rows.get())


def record(approval_id: UUID, outcome: ActionOutcome, *, result: Any = None, error: str = "") -> None:
    """Record an action's outcome. It may replace `unknown`, since a process that was given up on may yet report."""
    unsettled = (ActionOutcome.RUNNING, ActionOutcome.UNKNOWN)
    open_ended = Approval.objects.filter(pk=approval_id, recorded_outcome__in=unsettled)
    with db.one_write():
        open_ended.update(recorded_outcome=outcome, result=result, error=error)


def record_refusal(approval_id: UUID, error: str) -> None:
    """Record why the flow that waited for an approval could not use it. One that has been used is left as it is."""
    with db.one_write():
        Approval.objects.filter(pk=approval_id, recorded_status=ApprovalStatus.APPROVED).update(error=error)


def _require_match(approval: Approval, action: Action, execution_id: UUID | None) -> None:
    for part in ("tool", "agent", "target", "arguments"):
        if _exact(getattr(approval, part)) != _exact(getattr(action, part)):
            other = "other arguments" if part == "arguments" else f"another {part}"
            raise Forbidden(f"this approval is for {other}", code="approval_mismatch")
    if approval.effect != action.effect:
        raise Forbidden("the target has been redefined since this was requested; ask again", code="approval_mismatch")
    if approval.node_id and (execution_id is None or approval.execution_id != execution_id):
        if approval.status == ApprovalStatus.CONSUMED:
            raise _refusal(approval)
        raise Forbidden("only the flow that asked for this approval can use it", code="approval_mismatch")


def _exact(value: Any) -> Any:
    """Return a form of a JSON value that equals only the same JSON value. To Python, `True` equals 1."""
    if isinstance(value, dict):
        return {key: _exact(inner) for key, inner in value.items()}
    return [_exact(inner) for inner in value] if isinstance(value, list) else (isinstance(value, bool), value)


def _refusal(approval: Approval) -> Conflict | Forbidden:
    if approval.status == ApprovalStatus.CONSUMED:
        message = f"this approval has been used, by {approval.executed_by}; its outcome: {approval.outcome}"
        return Conflict(message, code="approval_used")
    states = {ApprovalStatus.REJECTED: "was rejected", ApprovalStatus.EXPIRED: "has expired"}
    return Forbidden(f"this approval {states.get(approval.status, 'is still pending')}", code="not_approved")
