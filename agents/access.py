"""Which runs and conversations a member may see."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from agents.models.conversations import Conversation
from agents.models.runs import Run
from flows.services import visibility
from qadra.core import db
from qadra.core.actors import OPERATOR, Actor


def runs(actor: Actor) -> QuerySet[Run]:
    """Return the runs that this member may see: all the tenant's for an operator, otherwise their own."""
    in_tenant = Run.objects.filter(tenant=actor.tenant)
    return in_tenant if actor.holds(OPERATOR) else in_tenant.filter(asked_by=actor.user)


def run(actor: Actor, run_id: UUID) -> Run:
    return db.one(runs(actor).filter(pk=run_id), "run")


def withheld(actor: Actor, rows: Sequence[Run]) -> set[UUID]:
    """Return the ids of runs whose contents this member may not see: private, or based on data closed to them."""
    contents = [visibility.Contents(subject_id=row.id, is_granted=actor.is_user(row.asked_by_id)) for row in rows]
    return visibility.withheld(actor, contents)


def conversations(actor: Actor) -> QuerySet[Conversation]:
    return Conversation.objects.filter(tenant=actor.tenant, owner=actor.user)


def conversation(actor: Actor, conversation_id: UUID) -> Conversation:
    return db.one(conversations(actor).filter(pk=conversation_id), "conversation")
