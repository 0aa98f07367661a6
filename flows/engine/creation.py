"""Creating executions, for a member or for a parent execution."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self
from uuid import UUID, uuid4, uuid5

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F

from flows.engine import dispatch, heads, snapshots
from flows.engine.progress import unvisited
from flows.engine.state_size import within_limit
from flows.graph import search_text, titles
from flows.graph.fields import check_input
from flows.graph.flow_file import FlowFile
from flows.graph.structure import Graph
from flows.models import Execution, Flow, FlowVersion
from flows.nodes.contract import ImplicitInput, Node, step_key
from flows.nodes.registry import graph_of
from qadra.core import columns, db, jsonvalues
from qadra.core.errors import Invalid, did_you_mean

_BATCH = 100
_TRIGGER = ("trigger_id", "trigger_name")
_STARTER = ("started_by_id", "roles", "triggered_by")
_UNPUBLISHED = ("is_draft", "unpublished_of")
_TRIAL = ("is_trial", "holds_writes")
_INHERITED = ("tenant_id", "root_id", "request_id", "correlation_id", *_STARTER, *_TRIGGER, *_UNPUBLISHED, *_TRIAL)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """The name and graph that an execution runs. A snapshot of a file, or of an inline graph, has no `flow_id`."""

    name: str
    flow_data: Any
    flow_id: UUID | None = None
    version: int | None = None
    saved_with_errors: bool = False
    title_template: str = ""
    earlier_title: str = ""
    """The title of the execution that the snapshot was taken from, which a replay of that execution keeps."""
    is_draft: bool = False
    unpublished_of: UUID | None = None
    """The flow of which this is a draft or a file, and not a published version."""
    is_in_place: bool = False
    """Whether `snapshots.in_place` finds it in the graph of the parent that runs it."""

    @classmethod
    def from_flow(cls, flow: Flow) -> Self:
        if not flow.is_active:
            raise Invalid(f'the flow "{flow}" is not active', code="inactive_flow")
        return cls(
            name=flow.name,
            flow_data=flow.flow_data,
            flow_id=flow.id,
            version=flow.version,
            saved_with_errors=flow.has_errors,
            title_template=flow.title,
        )

    @classmethod
    def from_draft(cls, flow: Flow, flow_data: Any) -> Self:
        published = cls.from_flow(flow)
        return replace(published, flow_data=flow_data, version=None, is_draft=True, unpublished_of=flow.id)

    @classmethod
    def from_file(cls, file: FlowFile, *, unpublished_of: UUID | None = None) -> Self:
        title = title if isinstance(title := file.options.get("title"), str) else ""
        return cls(name=file.name, flow_data=file.flow_data, title_template=title, unpublished_of=unpublished_of)

    @classmethod
    def named(cls, tenant_id: UUID, name: str) -> Self:
        flows = Flow.objects.filter(tenant_id=tenant_id)
        if flow := flows.filter(name=name).first():
            return cls.from_flow(flow)
        raise Invalid(f'there is no flow "{name}"{did_you_mean(name, flows.values_list("name", flat=True))}')

    @classmethod
    def pinned(cls, flow_id: UUID | None, version: int | None) -> Self:
        saved = FlowVersion.objects.filter(flow=flow_id, version=version or 0).annotate(title=F("flow__title")).first()
        if saved is None:
            raise Invalid("its flow has been deleted")
        return cls(
            name=saved.name,
            flow_data=saved.flow_data,
            flow_id=saved.flow_id,
            version=saved.version,
            title_template=saved.title,
        )

    @classmethod
    def of_node(cls, name: str, outer: Any, node_id: str, inner: Any) -> Self:
        """Return the graph that a node of the graph `outer` has in place. A node of another package may make one up."""
        return cls(name=name, flow_data=inner, is_in_place=inner == snapshots.in_place(outer, node_id))

    @classmethod
    def from_execution(cls, row: Execution) -> Self:
        return cls(
            name=row.flow_name,
            flow_data=snapshots.flow_data(row),
            flow_id=row.flow_id,
            version=row.flow_version,
            earlier_title=row.title,
            is_draft=row.is_draft,
            unpublished_of=row.unpublished_of,
        )

    @property
    def missing_types(self) -> set[str]:
        """The node types that this process lacks, although the process that saved or started the flow had them."""
        return set() if self.saved_with_errors else self._parsed.missing_types

    @cached_property
    def _parsed(self) -> Graph[Node]:
        return graph_of(self.flow_data)

    @cached_property
    def graph(self) -> Graph[Node]:
        return require_valid(self._parsed, self.name)

    def execution(self, input: Any, **fields: Any) -> Execution:
        """Return an unsaved execution of this snapshot, after checking its input."""
        inputs = self.graph.inputs
        if isinstance(input, ImplicitInput) and inputs:
            input = {field.name: input[field.name] for field in inputs if field.name in input}
        return self.build_row(within_limit(check_input(inputs, input), settings.QADRA_RAILS, "the input"), **fields)

    def build_row(self, checked: dict[str, Any], **fields: Any) -> Execution:
        """Return an unsaved execution. A retry is still the work of its origin's trigger, and a fork is not."""
        execution_id, origin = fields.pop("id", None) or uuid4(), fields.get("origin")
        if fields.get("origin_kind") == "retry":
            fields |= {name: getattr(origin, name) for name in _TRIGGER}
        is_shared = fields.get("parent") and (self.is_in_place or (self.flow_id and self.version))
        unpublished = {name: getattr(self, name) for name in _UNPUBLISHED}
        return Execution(
            id=execution_id,
            flow_id=self.flow_id,
            flow_name=self.name,
            flow_version=self.version,
            flow_snapshot={} if is_shared else self.flow_data,
            title=titles.render(self.title_template, checked) or (origin.title if origin else self.earlier_title),
            input=checked,
            state=checked,
            node_states=unvisited(self.graph.node_ids),
            **{"root_id": execution_id, "seed": execution_id, **unpublished, **fields},
        )


def require_valid(graph: Graph[Node], name: str) -> Graph[Node]:
    if errors := graph.errors:
        listed = "; ".join(map(str, errors[:10])) + (f"; and {len(errors) - 10} more" if errors[10:] else "")
        problems = [asdict(problem) for problem in graph.problems]
        raise Invalid(f'the flow "{name}" has errors: {listed}', code="invalid_flow", details=problems)
    return graph


def child_fields(parent: Execution, node_id: str, visit: int, index: int, earlier_waits: int = 0) -> dict[str, Any]:
    """Return the columns that tie a child execution to one item of its parent's step."""
    lineage = [*parent.lineage, [str(parent.id), node_id]]
    seed = uuid5(step_key(parent.seed, node_id, visit), f"{earlier_waits}/{index}" if earlier_waits else str(index))
    return {"parent": parent, "lineage": lineage, "seed": seed, **{name: getattr(parent, name) for name in _INHERITED}}


def call_seed(call_key: UUID, flow: str, input: Mapping[str, Any]) -> UUID:
    """Return the seed of a recorded call's child. After an edit the same key may stand for other work."""
    return uuid5(call_key, jsonvalues.dumps(jsonvalues.clean([flow, dict(input)])))


def enqueue(
    executions: Sequence[Execution],
    *,
    root_flow_id: UUID | None = None,
    tell_workers: bool = True,
    are_brief: bool = False,
) -> None:
    """Save new executions, and have them run once that commits. Children count as work of their `root_flow_id`.

    One execution takes one statement on PostgreSQL. Otherwise, call this within a transaction. A caller that will drive
    them itself need not tell the workers. Their sweep finds any that it does not take.
    """
    for start in range(0, len(executions), _BATCH):
        _insert_executions(executions[start : start + _BATCH], root_flow_id)
    for execution in executions:
        execution._state.adding, execution._state.db = False, connection.alias
        if tell_workers:
            transaction.on_commit(partial(dispatch.send, execution.id, is_brief=are_brief))


def _insert_executions(executions: Sequence[Execution], root_flow_id: UUID | None) -> None:
    """Insert executions with their heads and search texts: in one statement, where each would cost a round trip."""
    table, due = columns.of(Execution), heads.due_soon()
    statements = [_insert(f"flow_executions ({table.names})", [table.values(row) for row in executions])]
    new_heads = [
        (row.id, row.tenant_id, root_flow_id if row.parent_id else row.flow_id, row.seq, due, 0, 0, 0, "")
        for row in executions
    ]
    names = "execution_id, tenant_id, flow_id, seq, due, wakes, takeovers, descendants, missing_types"
    statements.append(_insert(f"flow_heads ({names})", new_heads))
    texts = [
        (row.id, row.tenant_id, row.created_at, text)
        for row in executions
        if not (row.is_agent_run or row.is_trial) and (text := search_text.of(row.title, row.input))
    ]
    if texts:
        statements.append(_insert("flow_search_texts (execution_id, tenant_id, created_at, text)", texts))
    if connection.vendor == "postgresql":
        parts = ", ".join(f"part{number} AS ({statement})" for number, (statement, _) in enumerate(statements))
        statements = [(f"WITH {parts} SELECT 1", [value for _, values in statements for value in values])]
    for statement, values in statements:
        db.sql(statement, *values)


def _insert(into: str, rows: Sequence[Sequence[Any]]) -> tuple[str, list[Any]]:
    places = f"({', '.join(['%s'] * len(rows[0]))})"
    return f"INSERT INTO {into} VALUES {', '.join([places] * len(rows))}", [value for row in rows for value in row]
