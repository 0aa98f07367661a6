"""Asking for an approval, and deciding one."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from pydantic import Field

from approvals import access
from approvals.models import Approval, ApprovalStatus
from approvals.signers import DEFAULT, Signers
from flows.engine import family
from flows.models import Question
from flows.notices import outbox
from flows.services import executions, requesters
from qadra.core import audit, db
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Forbidden, first_few
from qadra.core.schemas import RequestModel


@dataclass(frozen=True, kw_only=True)
class Action:
    """The exact tool call that an approval is bound to."""

    agent: str
    tool: str
    target: str
    arguments: dict[str, Any]
    effect: str
    """What would happen, with the target resolved, so that redefining a target voids the approvals for it."""
    details: dict[str, Any] = field(default_factory=dict)
    """The call as a person would read it. It is made from the other fields."""
    asked_because: str = ""
    """Why the call needs an approval. Like `details`, it is shown, and does not bind the approval."""


class NewApproval(RequestModel):
    agent: str | None = Field(None, max_length=200)
    tool: str = Field(max_length=200)
    target: str | None = Field(None, max_length=200)
    arguments: dict[str, Any] | None = None
    reason: str = Field("", max_length=10_000, description="Why, for whoever decides.")


class Decision(RequestModel):
    comment: str | None = Field(None, max_length=10_000)


submit: Callable[[Actor, NewApproval], Approval]
"""Files a member's request if the Tool Policy allows its action. The app that holds the policy sets this."""


def default_expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.QADRA_APPROVAL_SECONDS)


def create(
    actor: Actor, action: Action | None, *, asked_in: UUID | None, signers: Signers = DEFAULT, **fields: Any
) -> Approval:
    """Record a request that the caller has authorised. With no action, it is a flow's sign-off.

    `asked_in` is the execution whose node or agent asks, if any. Its requesters are the request's.
    """
    behind = requesters.of(asked_in) if asked_in else None
    with db.writing():
        approval = Approval.objects.create(
            tenant=actor.tenant,
            role=signers.role,
            approvals=signers.approvals,
            requester=actor.user,
            requested_by=behind.latest if behind else actor.recorded_name,
            also_requested_by=behind.others if behind else [],
            **fields | (asdict(action) if action else {}),
        )
        if not approval.node_id:  # one that a flow waits for is announced with the flow's question
            text = f"{approval.effect}\n\n{approval.reason}".strip()
            extra = {name: getattr(approval, name) for name in ("tenant_id", "role", "expires_at")}
            outbox.announce(approval.id, kind="approval", title=approval.tool, text=text, **extra)
    return approval


def decide(actor: Actor, approval_id: UUID, *, approve: bool, comment: str | None = None) -> Approval:
    """Record one person's decision. A rejection, or the last approval that is needed, settles the request.

    Those who decide at once queue for the request's row, so exactly as many count as are needed.
    """
    rows = Approval.objects.filter(tenant=actor.tenant, pk=approval_id)
    approval = db.one(rows, "approval")
    _require_decider(actor, approval)
    _require_pending(approval)
    if approve and actor.is_system:
        _require_anyone_will_do(approval)
    question = _question_of(approval)
    # The engine takes the family's lock before this row when a question lapses, so that order holds here.
    with family.locked(question.execution) if question else db.writing():
        approval = rows.select_for_update().get()
        _require_pending(approval)
        if access.has_decided(actor, approval):
            raise Conflict("you have approved this already, and it waits for someone else", code="already_decided")
        status = ApprovalStatus.APPROVED if approve else ApprovalStatus.REJECTED
        made = {"decided_by": actor.recorded_name, "comment": comment or ""}
        decision = approval.decisions.create(user=actor.user, status=status, **made)
        if not approve or approval.decisions.count() >= approval.approvals:
            if question:
                executions.settle(question, {"status": status.value, **made}, by=actor.name)
            use_by = default_expiry() if approve and approval.tool else None
            rows.update(recorded_status=status, decided_at=decision.decided_at, expires_at=use_by, **made)
        _audit(actor, approval, approve=approve)
    return rows.get()


def expire_unanswered(wait_ids: Collection[UUID], **_: Any) -> None:
    """Expire the approvals whose questions closed unanswered, because they timed out or their execution ended."""
    pending = Approval.objects.filter(pk__in=wait_ids, recorded_status=ApprovalStatus.PENDING)
    pending.update(recorded_status=ApprovalStatus.EXPIRED, expires_at=timezone.now())


def _audit(actor: Actor, approval: Approval, *, approve: bool) -> None:
    """Record a decision in the audit log. The reason and the comment are left out, as they may quote a document."""
    action = audit.Action.APPROVED if approve else audit.Action.REJECTED
    name = str(approval) if approval.tool else f"The sign-off {approval.node_id}"
    audit.record(actor, action, "approval", approval, name=name, requested_by=", ".join(approval.requesters))


def _require_decider(actor: Actor, approval: Approval) -> None:
    actor.require(approval.role, to="decide this approval")
    if access.is_own(actor, approval):
        how = " (starting, retrying, forking or editing an execution all count)" * bool(approval.also_requested_by)
        raise Forbidden(f"nobody decides their own request{how}; someone else must", code="own_request")
    if not approval.admits(actor):
        raise Forbidden("this request is for other people; someone else must decide it", code="not_assigned")
    if access.withheld(actor, [approval]):
        raise Forbidden("this request draws on something that you may not read; someone else must decide it")


def _require_anyone_will_do(approval: Approval) -> None:
    """Refuse the command line where it matters who approves. It could be someone who has approved, or is left out."""
    if approval.approvals > 1 or approval.assignees is not None or approval.not_by:
        raise Forbidden("this request counts or names its approvers, so a member must approve it", code="not_assigned")


def _question_of(approval: Approval) -> Question | None:
    if not approval.node_id:
        return None
    if (question := Question.objects.filter(pk=approval.id).first()) is None:
        raise Conflict("the execution that asked for this has been deleted", code="not_waiting")
    return question


def _require_pending(approval: Approval) -> None:
    if approval.status == ApprovalStatus.EXPIRED:
        raise Conflict("this request has expired", code="approval_expired")
    if approval.status != ApprovalStatus.PENDING:
        how = "rejected" if approval.status == ApprovalStatus.REJECTED else "approved"
        names = [each.decided_by for each in approval.decisions.filter(status=how)] or [approval.decided_by]
        raise Conflict(f"this request was {how} by {first_few(names, 5)} already", code="already_decided")
