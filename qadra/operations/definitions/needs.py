"""What definitions name that a tenant must have, and that no file brings: connections, members, tools and models."""

from collections.abc import Iterable, Iterator
from typing import Any

from agents import catalog as agents
from agents.builtin import grants
from agents.nodes.agent import Agent as AgentNode
from agents.nodes.tool import Tool as ToolNode
from agents.tools import registry
from flows.models import Flow
from flows.nodes.contract import Node
from flows.nodes.registry import graph_of
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.llm import resolution


class Needs:
    """Each method yields what the tenant lacks, as in `the connection "crm"`."""

    def __init__(self, actor: Actor) -> None:
        self._tenant = actor.tenant

    def connections(self, names: Iterable[str | None]) -> Iterator[str]:
        known = set(self._tenant.connections.values_list("name", flat=True))
        return (f'the connection "{name}"' for name in names if name and name not in known)

    def members(self, names: Iterable[str]) -> Iterator[str]:
        members = self._tenant.members.filter(user__is_active=True)
        return (f'the member "{name}"' for name in names if name and not members.filter(user__username__iexact=name))

    def tools(self, names: Iterable[str]) -> Iterator[str]:
        return (f'the tool "{name}"' for name in names if registry.find(self._tenant, name) is None)

    def model(self, name: str | None) -> Iterator[str]:
        try:
            if name:
                resolution.named(self._tenant.pk, name)
        except QadraError:
            yield f'the model "{name}"'

    def of_graph(self, flow_data: Any) -> Iterator[str]:
        graph = graph_of(flow_data)
        nodes = [node for _, node in graph.every_node()]
        yield from (f'the node type "{name}"' for name in sorted(graph.missing_types))
        yield from self.connections(sorted({name for node in nodes for name in node.connection_names()}))
        for node in nodes:
            yield from self._of_node(node)

    def _of_node(self, node: Node) -> Iterator[str]:
        yield from self.model(node.model_name())
        saved = Flow.objects.filter(tenant=self._tenant)
        if isinstance(name := node.inner_flow(), str) and not saved.filter(name=name).exists():
            yield f'the flow "{name}"'
        if isinstance(node, ToolNode):
            yield from self.tools([node.tool])
        if isinstance(node, AgentNode) and node.tools:
            grant = grants.parse(node.tools, node.connection)
            flows = set(saved.filter(name__in=grant.flows).values_list("name", flat=True))
            yield from self.tools(grant.targets)
            yield from (f'the tool or flow "{name}"' for name in grant.flows if name not in flows)
        if isinstance(node, AgentNode | ToolNode) and node.agent:
            try:
                agents.named(self._tenant, node.agent)
            except QadraError:
                yield f'the agent "{node.agent}"'
