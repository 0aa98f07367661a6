"""Reading executions for a member: never stale, and without what they may not see."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import BigIntegerField, Expression, F, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from flows.engine import journal, snapshots
from flows.engine.progress import Progress
from flows.models import Draft, Entry, Execution, Flow, Head, Question
from flows.nodes.registry import graph_of
from flows.services import access, deciders, provenance, question_kinds, schemas
from flows.services.question_kinds import Prospect
from flows.status import AT_REST
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Forbidden, Invalid
from qadra.core.parts import size_of

WITHHELD = "the execution failed; you may not see why"
LARGE_COLUMNS = ("flow_snapshot", "input", "state", "output", "node_states", "bookkeeping")


def execution(actor: Actor, execution_id: UUID) -> schemas.ExecutionDetail:
    row = access.execution(actor, execution_id)
    [fields] = _full_fields(actor, [row])
    derived = access.executions(actor).filter(origin=row).order_by("-created_at") if row.is_origin else None
    links = list(derived.values(*schemas.ReplayLink.model_fields)[:100]) if derived is not None else []
    untrusted = [] if fields["withheld"] else provenance.untrusted_reads(row.root_id)
    graph = snapshots.flow_data(row) if access.may_see_graph(actor, row) else {"nodes": [], "edges": []}
    return schemas.ExecutionDetail(**fields, flow_snapshot=graph, derived=links, untrusted=untrusted)


def as_started(row: Execution) -> schemas.ExecutionDetail:
    """Present a new execution to its starter, with no query. It holds nothing yet but the input that they gave."""
    empty: dict[str, Any] = {"waiting": [], "derived": [], "missing_node_types": [], "untrusted": []}
    fields = _fields(schemas.ExecutionDetail, row, withheld=False, **empty)
    return schemas.ExecutionDetail(**fields)


def executions(actor: Actor, rows: Sequence[Execution]) -> list[schemas.ExecutionResponse]:
    return [schemas.ExecutionResponse(**fields) for fields in _full_fields(actor, rows)]


def execution_size() -> Expression:
    """Return an expression for the bytes that `executions` reads of a row: its checkpoint, and the events after it."""
    later = Entry.objects.filter(execution=OuterRef("pk"), seq__gt=OuterRef("seq"))
    later_bytes = Subquery(later.values("execution").annotate(size=Sum(size_of("data"))).values("size"))
    checkpoint = size_of("input", "state", "output", "node_states", "bookkeeping")
    return checkpoint + Coalesce(later_bytes, 0, output_field=BigIntegerField())


def summaries(actor: Actor, rows: Sequence[Execution]) -> list[schemas.ExecutionSummary]:
    """Present executions in summary, without reading any of LARGE_COLUMNS."""
    return [schemas.ExecutionSummary(**fields) for fields in _summary_fields(actor, rows)]


def state_at(actor: Actor, row: Execution, seq: int) -> schemas.StateAtEvent:
    progress, reached = journal.fold(row, through=seq)
    if reached < seq:
        raise Invalid(f"the execution has only {reached} events so far")
    if access.withheld(actor, [row]):
        raise Forbidden("you may not see this execution's state")
    started = Entry.objects.filter(execution=row, seq=seq, event="node_started").first()
    node = graph_of(snapshots.flow_data(row)).nodes.get(started.data["node_id"]) if started else None
    read = {key: progress.state[key] for key in sorted(node.reads()) if key in progress.state} if node else None
    return schemas.StateAtEvent(
        seq=seq, status=progress.status, state=progress.state, node_states=progress.node_states, step_input=read
    )


def questions(actor: Actor, rows: Sequence[Question]) -> list[schemas.QuestionResponse]:
    """Present the questions that the actor may answer. `rows` must come from `with_execution`."""
    return [question for question in visible_questions(actor, rows).values() if question.can_answer]


def budget_waits(execution_ids: Collection[UUID]) -> dict[tuple[UUID, str], str]:
    """Return why steps wait for a budget, themselves or through a child, by the ids of their execution and node."""
    root_ids = Execution.objects.filter(pk__in=execution_ids).values("root_id")
    asked = Question.objects.filter(root_id__in=root_ids, closed_at=None, kind="budget").only("lineage", "prompt")
    return {(UUID(execution_id), node_id): row.prompt for row in asked for execution_id, node_id in row.lineage}


def with_execution(rows: QuerySet[Question]) -> QuerySet[Question]:
    return rows.select_related("execution").defer(*(f"execution__{column}" for column in LARGE_COLUMNS))


def flows(actor: Actor, rows: Sequence[Flow], *, brief: bool = False) -> list[schemas.BriefFlowListItem]:
    """Present flows for a list. With `brief`, their graphs are not read."""
    latest = (
        access.executions(actor).filter(flow=OuterRef("pk"), is_draft=False).order_by("-created_at").values("pk")[:1]
    )
    ids = Flow.objects.filter(pk__in=[row.pk for row in rows]).annotate(last=Subquery(latest)).values("last")
    found = Execution.objects.filter(pk__in=ids).only("flow_id", "status", "failed_items", "created_at")
    last = {row.flow_id: schemas.LastExecution.model_validate(row) for row in found}
    items = map((schemas.BriefFlowListItem if brief else schemas.FlowListItem).model_validate, rows)
    drafts = Draft.objects.filter(flow__in=rows) if actor.holds(OPERATOR) else Draft.objects.none()
    edited = set(drafts.values_list("flow", flat=True))
    return [
        item.model_copy(update={"last_execution": last.get(item.id), "has_draft": item.id in edited}) for item in items
    ]


def _full_fields(actor: Actor, rows: Sequence[Execution]) -> list[dict[str, Any]]:
    folded = [_current(row, *loaded) for row, loaded in zip(rows, journal.load_many(rows), strict=True)]
    views, missing = _summary_fields(actor, rows), _missing_node_types(rows)
    for view, row, (progress, seq) in zip(views, rows, folded, strict=True):
        visible = _redacted(progress) if view["withheld"] else progress
        view |= {name: getattr(visible, name) for name in ("state", "output", "node_states", "current_node_id")}
        view |= {"input": {} if view["withheld"] else row.input, "execution_queue": list(progress.queue), "seq": seq}
        view["missing_node_types"] = [] if row.completed_at else sorted(missing[row.root_id])
    return views


def _missing_node_types(rows: Sequence[Execution]) -> defaultdict[UUID, set[str]]:
    """Return, by root execution, the node types for want of which workers have left any of its family."""
    left = Head.objects.filter(execution__root_id__in={row.root_id for row in rows if not row.completed_at})
    missing = defaultdict(set)
    for root_id, types in left.exclude(missing_types="").values_list("execution__root_id", "missing_types").distinct():
        missing[root_id].update(types.split())
    return missing


def _current(row: Execution, progress: Progress, seq: int) -> tuple[Progress, int]:
    if progress.status != row.status:  # it moved on between the two reads
        row.refresh_from_db()
        return journal.load(row, through=None if row.status in AT_REST else seq)
    return progress, seq


def _redacted(progress: Progress) -> Progress:
    nodes = {
        node_id: {key: value for key, value in node.items() if key != "error"}
        for node_id, node in progress.node_states.items()
    }
    return replace(progress, state={}, output=None, node_states=nodes)


def _summary_fields(actor: Actor, rows: Sequence[Execution]) -> list[dict[str, Any]]:
    asking = Question.objects.filter(root_id__in={row.root_id for row in rows if not row.completed_at}, closed_at=None)
    waiting_in: dict[str, list[schemas.QuestionResponse]] = defaultdict(list)
    asked = list(with_execution(asking).order_by(F("execution__created_at"), "created_at"))
    presented = visible_questions(actor, asked)
    for question in (question for question in asked if question.id in presented):
        for execution_id, _ in question.lineage:
            waiting_in[execution_id].append(presented[question.id])
    hidden = access.withheld(actor, rows)
    views = []
    for row in rows:
        withheld = row.root_id in hidden
        error = WITHHELD if withheld and row.error else row.error
        waiting = waiting_in[str(row.id)]
        shown = {"error": error, "title": "" if withheld else row.title}
        views.append(_fields(schemas.ExecutionSummary, row, **shown, waiting=waiting, withheld=withheld))
    return views


def _fields(schema: type[schemas.ExecutionSummary], row: Execution, **computed: Any) -> dict[str, Any]:
    return {name: getattr(row, name) for name in schema.model_fields.keys() - computed} | computed


def visible_questions(actor: Actor, rows: Sequence[Question]) -> dict[UUID, schemas.QuestionResponse]:
    """Present those of these open questions that are not withheld from the actor."""
    hidden = access.withheld_questions(actor, rows)
    shown = [row for row in rows if row.id not in hidden]
    inputs = [row for row in shown if row.kind == "input"]
    problems = deciders.question_problems(deciders.Roster(actor.tenant), inputs)
    prospects = {row.id: Prospect(access.is_put_to(actor, row), problems.get(row.id)) for row in inputs}
    for kind, rules in question_kinds.registered.items():
        prospects |= rules.prospects(actor, [row for row in shown if row.kind == kind])
    return {row.id: _question(row, prospects.get(row.id, Prospect(can_act=False, problem=None))) for row in shown}


def _question(row: Question, prospect: Prospect) -> schemas.QuestionResponse:
    columns = ("kind", "execution_id", "root_id", "node_id", "prompt", "fields", "details", "created_at", "expires_at")
    return schemas.QuestionResponse(
        wait_id=row.id,
        flow_name=row.execution.flow_name,
        is_draft=row.execution.is_draft,
        triggered_by=row.execution.triggered_by,
        role=row.role or None,
        can_answer=prospect.can_act,
        problem=prospect.problem,
        assignees=row.assignees,
        not_by=row.not_by or [],
        **{name: getattr(row, name) for name in columns},
    )
