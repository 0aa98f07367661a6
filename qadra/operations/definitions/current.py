"""Reading a tenant's definitions. They hold no ids, times or versions, so equal tenants give equal files."""

from collections import defaultdict
from dataclasses import replace

from agents.models.custom_agents import Agent
from agents.models.tools import AllowedTarget, ToolRule
from flows.graph.flow_file import OPTIONS
from flows.models import Flow
from flows.services import catalog
from flows.triggers.models import Trigger
from flows.triggers.schemas import NewTrigger, foreign_fields
from qadra.core.models import Tenant
from qadra.operations.definitions.format import AgentFile, Content, Definitions, Rule

_NOT_EXPORTED = {"secret", "include_existing"}


def read(tenant: Tenant) -> Definitions:
    flows = Flow.objects.filter(tenant=tenant)
    agents = Agent.objects.filter(tenant=tenant).values(*AgentFile.model_fields)
    return Definitions(
        flows=_by_name({flow.name: of_flow(flow) for flow in flows}),
        agents=_by_name({agent["name"]: dict(agent) for agent in agents}),
        tools=_tool_policy(tenant),
    )


def of_flow(flow: Flow) -> Content:
    """Return a flow's file with every setting, since an apply would not clear one that was left out."""
    content = replace(catalog.export(flow), options={name: getattr(flow, name) for name in OPTIONS}).as_json()
    flow_data, cases = content.pop("flow_data"), content.pop("cases", [])
    triggers = map(of_trigger, flow.triggers.select_related("member__user", "connection"))
    return content | {
        "is_active": flow.is_active,
        "requires_approval": flow.requires_approval,
        "flow_data": flow_data,
        "triggers": sorted(triggers, key=lambda trigger: trigger["name"]),
        "cases": sorted(cases, key=lambda case: case["name"]),
    }


def of_trigger(trigger: Trigger) -> Content:
    left_out = _NOT_EXPORTED | foreign_fields(trigger.kind)
    values = {
        name: getattr(trigger, name) for name in ("name", "kind", *NewTrigger.model_fields) if name not in left_out
    }
    if "connection" in values:
        values["connection"] = trigger.connection.name if trigger.connection else ""
    return values | {"run_as": trigger.run_as or ""}


def _tool_policy(tenant: Tenant) -> dict[str, Content]:
    policy: dict[str, Content] = defaultdict(dict)
    for rule in ToolRule.objects.filter(tenant=tenant):
        policy[rule.tool]["rule"] = {name: getattr(rule, name) for name in Rule.model_fields}
    targets = AllowedTarget.objects.filter(tenant=tenant).select_related("connection")
    for target in sorted(targets, key=lambda target: target.name):
        entry = {"value": target.value or target.name, "connection": target.connection and target.connection.name}
        policy[target.tool].setdefault("targets", {})[target.name] = entry
    return _by_name(policy)


def _by_name(contents: dict[str, Content]) -> dict[str, Content]:
    """Sort here, since databases order text differently."""
    return {name: contents[name] for name in sorted(contents)}
