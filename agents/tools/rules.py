"""A tenant's tools with its rules applied, and the targets that each may act on."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.db.models import Q, TextField
from django.db.models.functions import Cast
from pydantic import Field

from agents.models.tools import AllowedTarget, ToolRule
from agents.tools import conditions, registry
from agents.tools.conditions import ALWAYS, NEVER
from agents.tools.contract import AgentCaller, Allowlist, Caller, ConnectionTargets, Target, Tool
from approvals.signers import DEFAULT, MAX_APPROVALS, Signers
from qadra.core import db
from qadra.core.actors import ADMIN, APPROVER, Actor, check_roles
from qadra.core.errors import Invalid, NotFound, did_you_mean
from qadra.core.jsonvalues import clean_text
from qadra.core.models import Tenant
from qadra.core.schemas import StrictRequestModel


@dataclass(frozen=True)
class EffectiveTool:
    tool: Tool
    """The tool, with the tenant's `agents` and `roles`. It is `risky` if any of its calls can need an approval."""
    approval: str
    """`always`, `never`, or an expression."""
    writes: bool
    """Whether a call may change something, approved or not. Such a call is never repeated."""
    enabled: bool = True
    assistant_files_and_stops: bool = False
    signers: Signers = DEFAULT


class RuleChange(StrictRequestModel):
    """A change to a tool's rule. What is left out stays as it is."""

    approval: str | None = Field(
        None, description="`always`, `never`, or an expression of `arguments`, `target`, `agent` and `untrusted`."
    )
    approver_role: str | None = Field(None, description="Who must approve a call.")
    approvals: int | None = Field(None, description=f"How many different people must: from 1 to {MAX_APPROVALS}.")
    enabled: bool | None = None
    read_only: bool | None = Field(None, description="It changes nothing, so an interrupted call may be made again.")
    trusted_source: bool | None = Field(None, description="What it gives does not make an execution untrusted.")
    agents: list[str] | None = Field(None, description="The built-in agents that may use it.")
    roles: list[str] | None = Field(None, description="Empty: everyone.")


def effective_tools(tenant: Tenant) -> dict[str, EffectiveTool]:
    rules = {rule.tool: rule for rule in ToolRule.objects.filter(tenant=tenant)}
    return {name: _effective(tool, rules.get(name)) for name, tool in registry.tools(tenant).items()}


def tools_for_agent(tenant: Tenant, agent: str, assigned: Collection[str]) -> dict[str, EffectiveTool]:
    """Return the only tools that an agent could be allowed. A source's tool needs a rule or an assignment for that."""
    names = {*registry.shared(), *assigned}
    rows = ToolRule.objects.filter(tenant=tenant).alias(listed=Cast("agents", TextField()))
    rules = {rule.tool: rule for rule in rows.filter(Q(tool__in=names) | Q(listed__contains=json.dumps(agent)))}
    names |= {name for name, rule in rules.items() if agent in rule.agents}
    return {name: _effective(tool, rules.get(name)) for name, tool in registry.select(tenant, names).items()}


def named(tenant: Tenant, name: str) -> EffectiveTool:
    return _effective(defined(tenant, name), db.first(ToolRule, tenant=tenant.pk, tool=name))


def defined(tenant: Tenant, name: str) -> Tool:
    """Return a tool as it is before the tenant's rule applies."""
    if clean_text(name) == name and (tool := registry.find(tenant, name)):
        return tool
    hint = did_you_mean(name, registry.tools(tenant))
    raise NotFound(f'there is no tool "{clean_text(name[:200])}"{hint}', code="unknown_tool")


def is_trusted_source(tenant_id: UUID, name: str) -> bool:
    return bool((rule := db.first(ToolRule, tenant=tenant_id, tool=name)) and rule.trusted_source)


def signers_of(tenant: Tenant, names: Collection[str]) -> dict[str, Signers]:
    rows = ToolRule.objects.filter(tenant=tenant, tool__in=names).values_list("tool", "approver_role", "approvals")
    return {name: Signers(role, approvals) for name, role, approvals in rows}


def unapproved_writers(tenant: Tenant, names: Collection[str]) -> set[str]:
    """Return those of these tools that write, and whose rule is `never`."""
    lifted = ToolRule.objects.filter(tenant=tenant, tool__in=names, risky=False, read_only=False)
    return {name for name, tool in registry.select(tenant, lifted.values_list("tool", flat=True)).items() if tool.risky}


def targets(caller: Caller, tool: Tool) -> Sequence[Target]:
    """Return the targets that this caller may name. A connection's roles apply to every target reached through it."""
    return [target for target in all_targets(caller, tool) if caller.reaches(target.connection)]


def all_targets(caller: Caller, tool: Tool) -> Sequence[Target]:
    """Return a tool's targets, whatever their connections. An Agent node's `tools` may have narrowed them."""
    only = caller.grant.targets.get(tool.name) if isinstance(caller, AgentCaller) and caller.grant else None
    return [target for target in _defined_targets(caller, tool) if only is None or target.name in only]


def acts_on_connections(name: str) -> bool:
    """Return whether a tool's targets are `ConnectionTargets`. It needs no tenant, so a flow's check can ask it."""
    tool = registry.shared().get(name)
    return tool is not None and isinstance(tool.targets, ConnectionTargets)


def _defined_targets(caller: Caller, tool: Tool) -> Sequence[Target]:
    if not isinstance(tool.targets, Allowlist):
        return tool.targets(caller) if tool.targets else []
    rows = AllowedTarget.objects.filter(tenant=caller.actor.tenant, tool=tool.name).select_related("connection")
    return [Target(name=row.name, value=row.value, connection=row.connection) for row in rows.order_by("name")]


def set_rule(
    actor: Actor,
    name: str,
    *,
    enabled: bool,
    risky: bool,
    agents: Iterable[str],
    roles: Iterable[str],
    approval_when: str = "",
    approver_role: str = APPROVER,
    approvals: int = 1,
    read_only: bool = False,
    trusted_source: bool = False,
    assistant_files_and_stops: bool = False,
) -> ToolRule:
    """Replace a tool's whole rule. `approval_when` narrows which calls of a `risky` tool need an approval."""
    actor.require(ADMIN, to="edit the tool policy")
    tool = defined(actor.tenant, name)
    if is_always_risky(tool) and (approval_when or read_only or not risky):
        raise Invalid(f'"{name}" changes things, so it always needs an approval')
    if approval_when:
        conditions.check(approval_when)
    if not 1 <= approvals <= MAX_APPROVALS:
        raise Invalid(f"a call can need from 1 to {MAX_APPROVALS} approvals, not {approvals}")
    agents = list(dict.fromkeys(agents))
    if unknown := [agent for agent in agents if agent not in registry.BUILT_IN_AGENTS]:
        raise Invalid(f'"{unknown[0]}" is not a built-in agent; an agent of your own lists its tools itself')
    values = {
        "enabled": enabled,
        "risky": risky,
        "approval_when": approval_when,
        "approver_role": check_roles([approver_role])[0],
        "approvals": approvals,
        "read_only": read_only and tool.risky,  # or it would still hold if the tool came to be defined as a write
        "trusted_source": trusted_source,
        "agents": agents,
        "roles": check_roles(roles),
        "assistant_files_and_stops": assistant_files_and_stops,
    }
    with db.writing():
        return ToolRule.objects.update_or_create(tenant=actor.tenant, tool=name, defaults=values)[0]


def change(actor: Actor, name: str, changes: RuleChange) -> EffectiveTool:
    """Change some parts of a tool's rule, and leave the rest as it is."""
    actor.require(ADMIN, to="edit the tool policy")
    tool, given = defined(actor.tenant, name), changes.model_dump(exclude_none=True)
    if "approval" in given:
        if not (approval := given.pop("approval").strip()):
            raise Invalid("the rule is empty; give always, never or an expression")
        given |= {"risky": approval != NEVER, "approval_when": "" if approval in (ALWAYS, NEVER) else approval}
    if changes.read_only is False and not tool.risky:
        raise Invalid(f'"{name}" only reads; to have its calls approved, set its approval')
    with db.writing():
        stored = ToolRule.objects.select_for_update().filter(tenant=actor.tenant, tool=name).first()
        implied = _implied_by_never(tool, _effective(tool, stored).approval, changes.approval)
        return _effective(tool, set_rule(actor, name, **settings_of(tool, stored) | implied | given))


def _implied_by_never(tool: Tool, before: str, after: str | None) -> dict[str, Any]:
    """Of a tool that may only read, such as an MCP server's, `never` in place of `always` declares it read-only."""
    if after is None or tool.surely_writes or not tool.risky or before == (after := after.strip()):
        return {}
    if (before, after) == (ALWAYS, NEVER):
        return {"read_only": True}
    return {"read_only": False} if before == NEVER else {}


def settings_of(tool: Tool, rule: ToolRule | None) -> dict[str, Any]:
    """Return the arguments with which `set_rule` would leave a defined tool as it now is."""
    now = _effective(tool, rule)
    return {
        "enabled": now.enabled,
        "risky": now.tool.risky,
        "approval_when": "" if now.approval in (ALWAYS, NEVER) else now.approval,
        "approver_role": now.signers.role,
        "approvals": now.signers.approvals,
        "read_only": tool.risky and not now.writes,
        "trusted_source": bool(rule and rule.trusted_source),
        "agents": list(now.tool.agents),
        "roles": list(now.tool.roles),
        "assistant_files_and_stops": now.assistant_files_and_stops,
    }


def require_approval_again(tenant_id: UUID, names: Iterable[str]) -> None:
    """Put these tools' rules back to `always`, since they are no longer the tools that an admin decided about."""
    changed = set(names)
    with db.writing():
        for rule in ToolRule.objects.select_for_update().filter(tenant=tenant_id):
            if rule.tool in changed:
                rule.risky, rule.approval_when, rule.read_only, rule.trusted_source = True, "", False, False
                rule.save()  # one at a time, so that the audit log has each


def is_always_risky(tool: Tool) -> bool:
    return tool.risky and not tool.may_be_trusted


def _effective(tool: Tool, rule: ToolRule | None) -> EffectiveTool:
    if rule is None:
        return EffectiveTool(tool, ALWAYS if tool.risky else NEVER, writes=tool.risky)
    if is_always_risky(tool):
        approval, writes = ALWAYS, True
    else:
        approval, writes = (rule.approval_when or ALWAYS) if rule.risky else NEVER, tool.risky and not rule.read_only
    is_trusted = tool.trusted_source or rule.trusted_source
    ruled = replace(tool, risky=approval != NEVER, agents=rule.agents, roles=rule.roles, trusted_source=is_trusted)
    signers = Signers(rule.approver_role, rule.approvals)
    return EffectiveTool(ruled, approval, writes, rule.enabled, rule.assistant_files_and_stops, signers)
