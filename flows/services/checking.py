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
        self._called: dict[str, Graph[Node]] = {}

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
        if isinstance(name := node.inner_flow(), str):
            yield from self._about_call(node, name)
        for name in sorted(node.connection_names()):
            if name not in self._kinds:
                message = f'there is no connection "{name}" yet{did_you_mean(name, self._kinds)}'
                yield Finding(node.option_naming(name), message, awaits_setup=True)

    def _about_call(self, node: Node, name: str) -> Iterator[Finding]:
        if name not in self._flows:
            yield Finding("flow", f'there is no flow "{name}" yet{did_you_mean(name, self._flows)}', awaits_setup=True)
            return
        if name not in self._called:
            self._called[name] = graph_of(access.flow_named(self._actor, name).flow_data)
        if not self._flows[name]:
            yield Finding("flow", f'the flow "{name}" is not active; turn it on in its settings', awaits_setup=True)
        if errors := self._called[name].errors:
            yield Finding("flow", f'the flow "{name}" cannot run until it is mended: {errors[0]}', awaits_setup=True)
        yield from node.inner_input_warnings(self._called[name].inputs)

    @cached_property
    def _kinds(self) -> dict[str, str]:
        return dict(self._actor.tenant.connections.values_list("name", "kind"))

    @cached_property
    def _flows(self) -> dict[str, bool]:
        """Whether each of the tenant's flows is active, by its name."""
        return dict(access.flows(self._actor).values_list("name", "is_active"))
