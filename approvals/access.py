"""Which approvals a member may see, and which they may decide."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.models import Approval, ApprovalStatus, Decision, has_status
from flows.services import provenance, visibility
from qadra.core import db
from qadra.core.actors import OPERATOR, Actor


def approvals(actor: Actor) -> QuerySet[Approval]:
    """Return the approvals that this member may see: all for an operator, else their own and their roles'."""
    in_tenant = Approval.objects.filter(tenant=actor.tenant)
    return in_tenant if actor.holds(OPERATOR) else in_tenant.filter(Q(role__in=actor.roles) | Q(requester=actor.user))


def approval(actor: Actor, approval_id: UUID) -> Approval:
    return db.one(approvals(actor).filter(pk=approval_id), "approval")


def queue(actor: Actor) -> QuerySet[Approval]:
    """Return the pending approvals that are put to this member. They can decide those that are not withheld."""
    pending, name = approvals(actor).filter(has_status(ApprovalStatus.PENDING)), actor.recorded_name
    of_others = pending.exclude(requested_by=name).exclude(db.lists("also_requested_by", name))
    undecided = of_others.filter(~Exists(decisions_by(actor).filter(approval=OuterRef("pk"))))
    if actor.is_system:
        return undecided
    return undecided.filter(Approval.admitting(actor), role__in=actor.roles).exclude(requester=actor.user)


def decisions_by(actor: Actor) -> QuerySet[Decision]:
    """Return the actor's decisions in every tenant. They stay theirs if their name or their account changes."""
    named = Q(decided_by=actor.recorded_name)
    return Decision.objects.filter(named | Q(user=actor.user) if actor.user else named)


def has_decided(actor: Actor, approval: Approval) -> bool:
    made = approval.decisions.all()
    return any(each.decided_by == actor.recorded_name or actor.is_user(each.user_id) for each in made)


def is_own(actor: Actor, approval: Approval) -> bool:
    """Return whether the actor is one of those who requested this, and so may not decide it."""
    return actor.recorded_name in approval.requesters or actor.is_user(approval.requester_id)


def is_put_to(actor: Actor, approval: Approval) -> bool:
    """Return whether the approval is in the actor's `queue`."""
    is_addressee = actor.holds(approval.role) and approval.admits(actor) and not is_own(actor, approval)
    return is_addressee and approval.status == ApprovalStatus.PENDING and not has_decided(actor, approval)


def withheld(actor: Actor, rows: Sequence[Approval]) -> set[UUID]:
    """Return the ids of the approvals whose contents this member may not see."""
    return visibility.withheld(actor, [_contents(actor, row) for row in rows])


def _contents(actor: Actor, row: Approval) -> visibility.Contents:
    """One that a flow waits for is shown to its addressees and its requester, and to others only with its execution."""
    is_requester = actor.is_user(row.requester_id)
    needs_execution = row.node_id and not ((actor.holds(row.role) and row.admits(actor)) or is_requester)
    also_from = [provenance.execution(row.execution_id)] if needs_execution else []
    return visibility.Contents(subject_id=row.id, is_granted=is_requester, also_from=also_from)
