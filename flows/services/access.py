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
"""Of these root executions, those whose contents this member must not see."""

_visibility_filters: list[VisibilityFilter] = []


def add_visibility_filter(hidden_by: VisibilityFilter) -> None:
    """For the `ready` of an app that puts something private into executions."""
    _visibility_filters.append(hidden_by)


def flows(actor: Actor) -> QuerySet[Flow]:
    return Flow.objects.filter(tenant=actor.tenant).select_related("created_by")


def flow(actor: Actor, flow_id: UUID) -> Flow:
    if (found := db.fetch(Flow, flow_id)) and found.tenant_id == actor.tenant.id:
        return found
    raise NotFound("there is no such flow")


def flow_named(actor: Actor, name: str) -> Flow:
    if found := flows(actor).filter(name=name).first():
        return found
    raise NotFound(f'there is no flow "{name}"{did_you_mean(name, flows(actor).values_list("name", flat=True))}')


def may_run(actor: Actor, flow: Flow) -> bool:
    return flow.run_roles is None or actor.holds(*flow.run_roles)


def require_run(actor: Actor, flow: Flow) -> None:
    if flow.run_roles == [] and not may_run(actor, flow):
        raise Forbidden(f'only other flows may start "{flow}"')
    if flow.run_roles:
        actor.require(*flow.run_roles, to=f'start "{flow}"')


def executions(actor: Actor) -> QuerySet[Execution]:
    """An operator's are all the tenant's, and anyone else's are those that they started."""
    own = Execution.objects.filter(tenant=actor.tenant)
    return own if actor.holds(OPERATOR) else own.filter(started_by=actor.user)


def execution(actor: Actor, execution_id: UUID) -> Execution:
    """One of their `executions`, or one that has put a question to a role of theirs."""
    found = db.fetch(Execution, execution_id)
    if found and found.tenant_id == actor.tenant.id and (oversees(actor, found) or _has_asked(actor, found)):
        return found
    raise NotFound("there is no such execution")


def oversees(actor: Actor, execution: Execution) -> bool:
    return actor.holds(OPERATOR) or actor.is_user(execution.started_by_id)


def withheld(actor: Actor, executions: Sequence[Execution]) -> set[UUID]:
    """The roots of those whose input, state, output and errors they may not see.

    Ask after reading the contents: a screen's record is written before what it screens.
    """
    hidden = {execution.root_id for execution in executions if not oversees(actor, execution)}
    return hidden | _filtered_out(actor, {execution.root_id for execution in executions} - hidden)


def is_private(execution: Execution) -> bool:
    """Whether its contents are withheld from an operator who has no other role, and did not start it."""
    stranger = Actor(tenant=execution.tenant, user=User(pk=0), roles=frozenset({USER, OPERATOR}))
    return bool(withheld(stranger, [execution]))


def may_answer(actor: Actor, question: Question) -> bool:
    if question.role:
        return actor.holds(question.role)
    return not withheld(actor, [question.execution])


def questions(actor: Actor) -> QuerySet[Question]:
    """The open questions that are put to them. Read them through `viewing.questions`, which applies the screens."""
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
