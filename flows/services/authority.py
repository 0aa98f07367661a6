"""What a member must be allowed, to save, publish or try a graph. Its nodes then use those things for anyone."""

from typing import Any

from django.conf import settings
from django.db.models import Q

from flows.engine.state_size import within_limit
from flows.graph.structure import Graph
from flows.models import Flow
from flows.nodes.contract import Node
from flows.nodes.registry import graph_of
from qadra import connections
from qadra.connections import kinds
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden


def storable(actor: Actor, flow_data: Any) -> Any:
    """Return a graph as it is stored, unless it is too large or the actor may not use what it names."""
    flow_data = within_limit(flow_data, settings.QADRA_RAILS, "the flow")
    require_authority(actor, graph_of(flow_data))
    return flow_data


def require_authority(actor: Actor, graph: Graph[Node]) -> None:
    """Require that the actor may use the graph's connections and its agents' flows."""
    offered = {name for _, node in graph.every_node() for name in node.flows_as_tools()}
    for flow in Flow.objects.filter(tenant=actor.tenant, name__in=offered).only("name", "run_roles"):
        if flow.run_roles:  # with none, it is for everyone or for other flows
            actor.require(*flow.run_roles, to=f'edit a flow that gives "{flow}" to an agent')
    used = {name for _, node in graph.every_node() for name in node.connection_names()}
    models = {name.partition(":")[0] for _, node in graph.every_node() if (name := node.model_name())}
    for connection in actor.tenant.connections.filter(Q(name__in=used) | Q(name__in=models, kind=kinds.MODEL)):
        if not connections.may_use(actor, connection):
            roles = " or ".join(connection.roles)
            raise Forbidden(f'you need the role {roles} to edit a flow that uses the connection "{connection}"')
