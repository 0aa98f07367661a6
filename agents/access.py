"""Which runs and conversations a member may see."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from agents.models.conversations import Conversation
from agents.models.runs import Run
from flows.models import Execution
from flows.services import access as flow_access
from knowledge import access as knowledge_access
from qadra import connections
from qadra.core import db
from qadra.core.actors import OPERATOR, Actor
from qadra.core.schemas import ResponseModel


class Provenance(ResponseModel):
    """The data that a run read, which a viewer must be allowed to read too."""

    connections: set[UUID] = set()
    executions: set[UUID] = set()
    knowledge: set[str] = set()
    """The access marks of the passages and facts that the run retrieved."""

    def include(self, other: "Provenance") -> None:
        self.connections |= other.connections
        self.executions |= other.executions
        self.knowledge |= other.knowledge

    def marks(self) -> set[str]:
        """Return the marks of what the run retrieved itself, and through its executions. This reads the database."""
        return self.knowledge | knowledge_access.retrieved_by(self.executions)


def runs(actor: Actor) -> QuerySet[Run]:
    """Return the runs that this member may see: all the tenant's for an operator, otherwise their own."""
    in_tenant = Run.objects.filter(tenant=actor.tenant)
    return in_tenant if actor.holds(OPERATOR) else in_tenant.filter(asked_by=actor.user)


def run(actor: Actor, run_id: UUID) -> Run:
    return db.one(runs(actor).filter(pk=run_id), "run")


def withheld(actor: Actor, rows: Sequence[Run]) -> set[UUID]:
    """Return the ids of runs whose contents this member may not see: private, or based on data closed to them."""
    if actor.is_system or not rows:
        return set()
    sources = {row.id: Provenance.model_validate(row.provenance) for row in rows}
    linked = {row.id: {*sources[row.id].executions, *filter(None, [row.execution_id])} for row in rows}
    executions = list(Execution.objects.filter(pk__in=set().union(*linked.values())).only("root_id", "started_by"))
    hidden = flow_access.withheld(actor, executions)
    readable = {execution.id for execution in executions if execution.root_id not in hidden}
    usable = {connection.id for connection in actor.tenant.connections.all() if connections.may_use(actor, connection)}
    unreadable = knowledge_access.unreadable(actor, {mark for each in sources.values() for mark in each.knowledge})

    def may_see(row: Run) -> bool:
        # A connection or an execution that has been deleted no longer says who could see it, so only the asker may.
        is_open = not row.is_private and linked[row.id] <= readable and usable.issuperset(sources[row.id].connections)
        return (actor.is_user(row.asked_by_id) or is_open) and unreadable.isdisjoint(sources[row.id].knowledge)

    return {row.id for row in rows if not may_see(row)}


def conversations(actor: Actor) -> QuerySet[Conversation]:
    return Conversation.objects.filter(tenant=actor.tenant, owner=actor.user)


def conversation(actor: Actor, conversation_id: UUID) -> Conversation:
    return db.one(conversations(actor).filter(pk=conversation_id), "conversation")
