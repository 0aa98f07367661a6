"""The flows and executions that depend on a connection, a flow or a member."""

from collections.abc import Callable, Iterator
from typing import Any
from uuid import UUID

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from flows.models import Draft, Execution, Flow
from flows.nodes.contract import Node
from flows.nodes.registry import graph_of
from qadra.connections import kinds
from qadra.core import dependents, jsonvalues
from qadra.core.dependents import Dependents
from qadra.core.models import Connection, Member
from qadra.llm.providers import OF_THE_ENVIRONMENT


def register() -> None:
    dependents.add(Connection, _of_connection)
    dependents.add(Flow, _callers, by_name=True)
    dependents.add(Flow, _of_flow)
    dependents.add(Member, _of_member)


def flows_with(tenant_id: UUID, word: str, matches: Callable[[Node], bool]) -> set[str]:
    """Return the names of the flows that have a matching node. Only the graphs whose JSON holds `word` are read."""
    return _with_node(Flow.objects.filter(tenant=tenant_id), "name", word, matches)


def _with_node(graphs: QuerySet[Any], name_column: str, word: str, matches: Callable[[Node], bool]) -> set[str]:
    graphs = graphs.alias(text=Cast("flow_data", TextField()))
    rows = graphs.filter(text__contains=jsonvalues.dumps(word)[1:-1]).values_list(name_column, "flow_data")
    return {name for name, data in rows if any(matches(node) for _, node in graph_of(data).every_node())}


def _of_connection(connection: Connection) -> Iterator[Dependents]:
    def uses_it(node: Node) -> bool:
        if connection.kind == kinds.MODEL:
            return (node.model_name() or "").startswith(f"{connection.name}:")
        return connection.name in node.connection_names()

    users = flows_with(connection.tenant_id, connection.name, uses_it)
    if connection.kind == kinds.MODEL and connection.name in OF_THE_ENVIRONMENT:
        yield Dependents.named(f"Flows that use it, and will then use the installation's key for {connection}", users)
    else:
        yield Dependents.named("Flows that use it, and will fail there", users)


def _callers(flow: Flow) -> Iterator[Dependents]:
    def runs_it(node: Node) -> bool:
        return node.inner_flow() == flow.name or flow.name in node.flows_as_tools()

    parents = flows_with(flow.tenant_id, flow.name, runs_it)
    yield Dependents.named("Flows that run it, and will fail there", parents - {flow.name})
    drafts = _with_node(Draft.objects.filter(flow__tenant=flow.tenant_id), "flow__name", flow.name, runs_it)
    yield Dependents.named("Flows whose drafts run it", drafts - parents - {flow.name})


def _of_flow(flow: Flow) -> Iterator[Dependents]:
    yield Dependents(effect="Drafts that are deleted with it", count=Draft.objects.filter(flow=flow).count())
    yield Dependents(effect="Executions that are deleted with it", count=flow.executions.filter(is_trial=False).count())
    yield Dependents(effect="Tests that are deleted with it", count=flow.cases.count())


def _of_member(member: Member) -> Iterator[Dependents]:
    started = Execution.objects.filter(tenant=member.tenant_id, started_by=member.user_id, parent=None)
    effect = "Their unfinished executions, which fail at the next step that needs their roles"
    yield Dependents(effect=effect, count=started.filter(head__isnull=False).count())
