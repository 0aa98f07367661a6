"""Which flows, executions and questions a member may see, and what they may do with them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from flows.models import Execution, Flow, Question
from qadra.core import db
from qadra.core.actors import OPERATOR, USER, Actor
from qadra.core.errors import Forbidden, NotFound, did_you_mean

VisibilityFilter = Callable[[Actor, Collection[UUID]], Iterable[UUID]]
"""A function that is given root execution ids, and returns those whose contents the actor must not see."""

_visibility_filters: list[VisibilityFilter] = []


def add_visibility_filter(hidden_by: VisibilityFilter) -> None:
    """Register a filter. Call this from the `ready` of an app that puts something private into executions."""
    _visibility_filters.append(hidden_by)


def flows(actor: Actor) -> QuerySet[Flow]:
    return Flow.objects.filter(tenant=actor.tenant).select_related("created_by")


def flow(actor: Actor, flow_id: UUID) -> Flow:
    if (row := db.fetch(Flow, flow_id)) and row.tenant_id == actor.tenant.id:
        return row
    raise NotFound("there is no such flow")


def flow_named(actor: Actor, name: str) -> Flow:
    if row := flows(actor).filter(name=name).first():
        return row
    raise NotFound(f'there is no flow "{name}"{did_you_mean(name, flows(actor).values_list("name", flat=True))}')


def may_run(actor: Actor, flow: Flow) -> bool:
    return flow.run_roles is None or actor.holds(*flow.run_roles)


def require_run(actor: Actor, flow: Flow) -> None:
    if flow.run_roles == [] and not may_run(actor, flow):
        raise Forbidden(f'only other flows may start "{flow}"')
    if flow.run_roles:
        actor.require(*flow.run_roles, to=f'start "{flow}"')


def executions(actor: Actor) -> QuerySet[Execution]:
    """Return the executions that the actor may list: all the tenant's for an operator, or else those they started."""
    rows = Execution.objects.filter(tenant=actor.tenant)
    return rows if actor.holds(OPERATOR) else rows.filter(started_by=actor.user)


def execution(actor: Actor, execution_id: UUID) -> Execution:
    """Return an execution that the actor may list, or one that has put a question to a role of theirs."""
    row = db.fetch(Execution, execution_id)
    if row and row.tenant_id == actor.tenant.id and (may_manage(actor, row) or _has_asked(actor, row)):
        return row
    raise NotFound("there is no such execution")


def may_manage(actor: Actor, execution: Execution) -> bool:
    return actor.holds(OPERATOR) or actor.is_user(execution.started_by_id)


def withheld(actor: Actor, executions: Sequence[Execution]) -> set[UUID]:
    """Return the root ids of the executions whose input, state, output and errors the actor may not see.

    Call this after reading the contents: the record that makes data private is written before the data itself.
    """
    hidden = {execution.root_id for execution in executions if not may_manage(actor, execution)}
    return hidden | _filtered_out(actor, {execution.root_id for execution in executions} - hidden)


def is_private(execution: Execution) -> bool:
    """Return whether the contents are withheld from an operator who has no other role and did not start it."""
    stranger = Actor(tenant=execution.tenant, user=User(pk=0), roles=frozenset({USER, OPERATOR}))
    return bool(withheld(stranger, [execution]))


def may_answer(actor: Actor, question: Question) -> bool:
    if question.role:
        return actor.holds(question.role)
    return not withheld(actor, [question.execution])


def questions(actor: Actor) -> QuerySet[Question]:
    """Return the open questions put to the actor. Show them through `presenters.questions`, which filters them."""
    waiting = Question.objects.filter(tenant=actor.tenant, closed_at=None).exclude(expires_at__lte=timezone.now())
    if actor.is_system:
        return waiting
    started = Exists(Execution.objects.filter(pk=OuterRef("execution"), started_by=actor.user))
    return waiting.filter(Q(role__in=actor.roles) | (Q(role="") if actor.holds(OPERATOR) else Q(started, role="")))


def _filtered_out(actor: Actor, root_ids: set[UUID]) -> set[UUID]:
    if actor.is_system or not root_ids:
        return set()
    return {root_id for hidden_by in _visibility_filters for root_id in hidden_by(actor, root_ids)}


def _has_asked(actor: Actor, execution: Execution) -> bool:
    asked = Question.objects.filter(root_id=execution.root_id, role__in=actor.roles).only("lineage")
    return any(question.node_in(execution.id) for question in asked.iterator())
