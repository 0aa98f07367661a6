"""Which approvals a member may see, and which they may decide."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import IntegerField, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, StrIndex

from approvals.models import Approval, ApprovalStatus, has_status
from flows.services import access as flows_access
from qadra.core import db, jsonvalues
from qadra.core.actors import OPERATOR, Actor


def approvals(actor: Actor) -> QuerySet[Approval]:
    """Return the approvals that this member may see: all for an operator, else their own and their roles'."""
    in_tenant = Approval.objects.filter(tenant=actor.tenant)
    return in_tenant if actor.holds(OPERATOR) else in_tenant.filter(Q(role__in=actor.roles) | Q(requester=actor.user))


def approval(actor: Actor, approval_id: UUID) -> Approval:
    return db.one(approvals(actor).filter(pk=approval_id), "approval")


def queue(actor: Actor) -> QuerySet[Approval]:
    """Return the pending approvals that this member can decide."""
    pending = approvals(actor).filter(has_status(ApprovalStatus.PENDING))
    name = actor.recorded_name
    # Not `contains`, which ignores case on SQLite.
    place = StrIndex(Cast("also_requested_by", TextField()), Value(jsonvalues.dumps(name)), output_field=IntegerField())
    of_others = pending.exclude(requested_by=name).alias(place=place).filter(place=0)
    return of_others if actor.is_system else of_others.filter(role__in=actor.roles).exclude(requester=actor.user)


def is_own(actor: Actor, approval: Approval) -> bool:
    """Return whether the actor is one of those who requested this, and so may not decide it."""
    return actor.recorded_name in approval.requesters or actor.is_user(approval.requester_id)


def withheld(actor: Actor, rows: Sequence[Approval]) -> set[UUID]:
    """Return the ids of approvals from someone else's private execution, unless they ask for this member's role."""
    others = [row for row in rows if row.node_id and not (actor.holds(row.role) or actor.is_user(row.requester_id))]
    executions = flows_access.executions(actor).only("root_id", "started_by")
    readable = list(executions.filter(pk__in=[row.execution_id for row in others if row.execution_id]))
    hidden_roots = flows_access.withheld(actor, readable)
    visible = {execution.id for execution in readable if execution.root_id not in hidden_roots}
    return {row.id for row in others if row.execution_id not in visible}
