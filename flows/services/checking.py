"""Checking a flow against its tenant: whether what its nodes name exists, and takes what they give it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from flows.graph.spec import Finding
from flows.graph.structure import Graph, Problem
from flows.nodes.contract import Node
from flows.nodes.registry import graph_of
from flows.services import access
from qadra.core.actors import Actor
from qadra.core.errors import did_you_mean


def check(actor: Actor, flow_data: Any) -> list[Problem]:
    """Return the graph's own problems, and a warning for each thing that it names and cannot use."""
    graph = graph_of(flow_data)
    return [*graph.problems, *_References(actor, with_setup=True).problems(graph)]


def on_saving(actor: Actor, flow_data: Any) -> list[Problem]:
    """Return the warnings that a save adds to its reply. Connections, models and other flows may be set up later."""
    return list(_References(actor, with_setup=False).problems(graph_of(flow_data)))


class _References:
    """One check of a graph and its inline graphs. It reads each of the tenant's lists at most once."""

    def __init__(self, actor: Actor, *, with_setup: bool) -> None:
        self._actor, self._with_setup = actor, with_setup

    def problems(self, graph: Graph[Node]) -> Iterator[Problem]:
        for node_id, node in graph.nodes.items():
            for finding in self._findings(node):
                if self._with_setup or not finding.awaits_setup:
                    yield Problem(node_id, "warning", finding.message, finding.field)
            if node_id in graph.inner:
                yield from (problem.seen_from(node_id) for problem in self.problems(graph.inner[node_id]))

    def _findings(self, node: Node) -> Iterator[Finding]:
        used = node.connection_name()
        if used and used in self._kinds and (refusal := node.connection_refusal(used, self._kinds[used])):
            yield Finding(node.option_naming(used), refusal)
        yield from (Finding(None, warning, awaits_setup=True) for warning in node.missing_references(self._actor))
        yield from node.tenant_warnings(self._actor)
        if isinstance(name := node.inner_flow(), str) and name not in self._flows:
            yield Finding("flow", f'there is no flow "{name}" yet{did_you_mean(name, self._flows)}', awaits_setup=True)
        for name in sorted(node.connection_names()):
            if name not in self._kinds:
                message = f'there is no connection "{name}" yet{did_you_mean(name, self._kinds)}'
                yield Finding(node.option_naming(name), message, awaits_setup=True)

    @cached_property
    def _kinds(self) -> dict[str, str]:
        return dict(self._actor.tenant.connections.values_list("name", "kind"))

    @cached_property
    def _flows(self) -> set[str]:
        return set(access.flows(self._actor).values_list("name", flat=True))
