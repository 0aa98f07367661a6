"""The tools, agents and flows that depend on a connection, an allowed target, an agent or a flow."""

from collections.abc import Iterator, Mapping
from uuid import UUID

from django.db.models import Q

from agents.models.conversations import Conversation
from agents.models.custom_agents import Agent
from agents.models.tools import AllowedTarget
from agents.nodes.agent import Agent as AgentNode
from agents.nodes.tool import Tool as ToolNode
from agents.tools import rules
from agents.tools.contract import Caller
from approvals.models import Approval, ApprovalStatus, has_status
from flows.models import Flow
from flows.nodes.contract import Node
from flows.services.dependents import flows_with
from qadra.core import dependents
from qadra.core.actors import Actor
from qadra.core.dependents import Dependents
from qadra.core.models import Connection

LostTargets = Mapping[str, set[str]]
"""For each tool that is affected, the targets that it loses."""


def register() -> None:
    dependents.add(Connection, _of_connection)
    dependents.add(AllowedTarget, _of_target)
    dependents.add(Agent, _of_agent)
    dependents.add(Flow, _of_flow)


def _of_connection(connection: Connection) -> Iterator[Dependents]:
    caller, tenant_id = Caller(actor=Actor.system(connection.tenant)), connection.tenant_id
    tools = [entry.tool for entry in rules.effective_tools(connection.tenant).values()]
    offered = {tool.name for tool in tools if tool.connection == connection}
    lost = {
        tool.name: names
        for tool in tools
        if (names := {target.name for target in rules.all_targets(caller, tool) if target.connection == connection})
    }
    affected = offered | lost.keys()
    agents = {name for tool in tools if tool.name in affected for name in tool.agents}
    agents |= {agent.name for agent in Agent.objects.filter(tenant=tenant_id) if affected.intersection(agent.tools)}

    def calls_a_target(node: Node) -> bool:
        return node.connection_name() != connection.name and _may_call(node, lost)

    def asks_an_agent(node: Node) -> bool:
        return isinstance(node, AgentNode) and node.agent in agents and not node.connection

    targets = AllowedTarget.objects.filter(connection=connection)
    yield Dependents.named("Allowed targets that are deleted with it", targets)
    yield Dependents.named("Tools that go with it", offered)
    yield Dependents.named("Tools that can no longer reach it", lost)
    yield Dependents.named("Agents that have one of these tools", agents)
    flows = flows_with(tenant_id, "Tool", calls_a_target) | flows_with(tenant_id, "Agent", asks_an_agent)
    yield Dependents.named("Flows that may reach it through one of these targets or agents", flows)
    yield _open_approvals(tenant_id, lost, offered)
    yield _conversations(tenant_id, connection=connection.name)


def _of_target(target: AllowedTarget) -> Iterator[Dependents]:
    lost = {target.tool: {target.name}}
    flows = flows_with(target.tenant_id, target.tool, lambda node: _may_call(node, lost))
    yield Dependents.named("Flows that may call the tool on it, and would fail there", flows)
    yield _open_approvals(target.tenant_id, lost, set())


def _of_agent(agent: Agent) -> Iterator[Dependents]:
    def names_it(node: Node) -> bool:
        return isinstance(node, AgentNode | ToolNode) and node.agent == agent.name

    yield Dependents.named("Flows that use it, and will fail there", flows_with(agent.tenant_id, agent.name, names_it))
    yield _conversations(agent.tenant_id, agent=agent.name)


def _of_flow(flow: Flow) -> Iterator[Dependents]:
    yield _conversations(flow.tenant_id, flow_id=flow.pk)


def _may_call(node: Node, lost: LostTargets) -> bool:
    """Return whether a node calls a tool on one of these targets, or chooses its target only as it runs."""
    if not (isinstance(node, ToolNode) and node.tool in lost):
        return False
    return not (node.target and node.target.is_literal) or node.target.source in lost[node.tool]


def _open_approvals(tenant_id: UUID, lost: LostTargets, tools: set[str]) -> Dependents:
    affected = Q(tool__in=tools)
    for tool, targets in lost.items():
        affected |= Q(tool=tool, target__in=targets)
    is_open = has_status(ApprovalStatus.PENDING) | has_status(ApprovalStatus.APPROVED)
    count = Approval.objects.filter(affected, is_open, tenant=tenant_id).count()
    return Dependents(effect="Open approvals whose action can no longer be carried out", count=count)


def _conversations(tenant_id: UUID, **pinned_to: object) -> Dependents:
    count = Conversation.objects.filter(tenant=tenant_id, **pinned_to).count()
    return Dependents(effect="Conversations that stay, but cannot go on", count=count)
