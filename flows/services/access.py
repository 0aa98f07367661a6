"""Which flows, executions and questions a member may see, and what they may do with them."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from flows.models import Execution, Flow, Question
from flows.services import question_kinds, visibility
from qadra.core import db
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Forbidden, NotFound, did_you_mean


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


def executions(actor: Actor, *, trials: bool = False) -> QuerySet[Execution]:
    """Return the executions that the actor may list: all the tenant's for an operator, or else those they started."""
    rows = Execution.objects.filter(tenant=actor.tenant, **({} if trials else {"is_trial": False}))
    return rows if actor.holds(OPERATOR) else rows.filter(started_by=actor.user)


def execution(actor: Actor, execution_id: UUID) -> Execution:
    """Return an execution that the actor may list, or one that has put a question to a role of theirs."""
    row = db.fetch(Execution, execution_id)
    if row and row.tenant_id == actor.tenant.id and (may_manage(actor, row) or _has_asked(actor, row)):
        return row
    raise NotFound("there is no such execution")


def trial(actor: Actor, trial_id: UUID) -> Execution:
    actor.require(OPERATOR, to="see a trial")
    row = db.fetch(Execution, trial_id)
    if row and row.tenant_id == actor.tenant.id and row.is_trial and not row.parent_id:
        return row
    raise NotFound("there is no such trial")


def may_manage(actor: Actor, execution: Execution) -> bool:
    return actor.holds(OPERATOR) or actor.is_user(execution.started_by_id)


def may_see_graph(actor: Actor, execution: Execution) -> bool:
    """Return whether the actor may see the graph of an execution that they see. A draft's is only for operators."""
    return actor.holds(OPERATOR) or not execution.is_draft or execution.flow_version is not None


def require_cancel(actor: Actor, execution: Execution) -> None:
    if not may_manage(actor, execution):
        raise Forbidden("only whoever started an execution, or an operator, may cancel it")


def listed(actor: Actor, *, agent_runs: bool = False) -> QuerySet[Execution]:
    """Return the executions of a list, which leaves out those that only run an agent unless it asks for them."""
    return executions(actor) if agent_runs else executions(actor).filter(is_agent_run=False)


def withheld(actor: Actor, executions: Sequence[Execution], *, calls: bool = False) -> set[UUID]:
    """Return the root ids of the executions whose input, state, output and errors the actor may not see.

    With `calls`, return those whose recorded calls the actor may not see.
    """
    return visibility.withheld(actor, [visibility.of_execution(actor, row, calls=calls) for row in executions])


def is_private(execution: Execution, *, calls: bool = False) -> bool:
    """Return whether the contents are withheld from an operator who has no other role and did not start it."""
    return bool(withheld(visibility.stranger(execution.tenant, OPERATOR), [execution], calls=calls))


def withheld_questions(actor: Actor, questions: Sequence[Question]) -> set[UUID]:
    """Return the ids of the questions that the actor may not see.

    Holders of a question's role see it even if its execution is withheld from them, since the flow's author chose its
    words for them, unless they are left out by name. An agent's question has a provenance of its own, which holds for
    everyone. A wait for a budget shows nothing of its execution, so it is withheld from nobody.
    """
    questions = [row for row in questions if row.kind != "budget"]
    by_role = {row.id for row in questions if actor.holds(row.role) and row.admits(actor)}
    hidden = withheld(actor, [row.execution for row in questions if row.id not in by_role])
    contents = [
        visibility.Contents(
            subject_id=row.id,
            is_open=row.id in by_role or row.root_id not in hidden,
            is_granted=actor.is_user(row.execution.started_by_id),
        )
        for row in questions
    ]
    return visibility.withheld(actor, contents)


def is_put_to(actor: Actor, question: Question) -> bool:
    """Return whether the actor has the question's role, if any, and is not left out by name."""
    return (not question.role or actor.holds(question.role)) and question.admits(actor)


def require_answer(actor: Actor, question: Question) -> None:
    """Refuse an actor who may not answer. The refusal gives no names, since they may come from withheld data."""
    if question.role and not actor.holds(question.role):
        raise Forbidden(f"this question is for someone with the role {question.role}")
    if not question.admits(actor):
        raise Forbidden("this question is for other people; someone else must answer it", code="not_assigned")
    if withheld_questions(actor, [question]):
        who = f"someone with the role {question.role}" if question.role else "whoever started the execution"
        raise Forbidden(f"this question is for {who}, and draws on something that you may not read")


def questions(actor: Actor) -> QuerySet[Question]:
    """Return the open questions put to the actor. Show them through `presenters.questions`, which filters them."""
    waiting = Question.objects.filter(tenant=actor.tenant, closed_at=None).exclude(expires_at__lte=timezone.now())
    waiting = waiting.exclude(kind="budget")  # which nobody answers
    if actor.is_system:
        return waiting
    waiting = waiting.filter(Question.admitting(actor))
    for kind, rules in question_kinds.registered.items():
        waiting = waiting.filter(~Q(kind=kind) | Exists(rules.put_to(actor).filter(pk=OuterRef("pk"))))
    started = Exists(Execution.objects.filter(pk=OuterRef("execution"), started_by=actor.user))
    return waiting.filter(Q(role__in=actor.roles) | (Q(role="") if actor.holds(OPERATOR) else Q(started, role="")))


def _has_asked(actor: Actor, execution: Execution) -> bool:
    asked = Question.objects.filter(root_id=execution.root_id, role__in=actor.roles).only("lineage")
    return any(question.node_in(execution.id) for question in asked.iterator())
