"""A tenant's tools with its rules applied, and the targets that each may act on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from agents.models.tools import AllowedTarget, ToolRule
from agents.tools import registry
from agents.tools.contract import AgentCaller, Allowlist, Caller, ConnectionTargets, Target, Tool
from qadra.core import db
from qadra.core.actors import ADMIN, Actor, check_roles
from qadra.core.errors import Invalid, NotFound, did_you_mean
from qadra.core.models import Tenant


@dataclass(frozen=True)
class EffectiveTool:
    tool: Tool
    """The tool, with the tenant's `risky`, `agents` and `roles` in place of its defaults."""
    enabled: bool = True
    assistant_files_and_stops: bool = False


def effective_tools(tenant: Tenant) -> dict[str, EffectiveTool]:
    rules = {rule.tool: rule for rule in ToolRule.objects.filter(tenant=tenant)}
    return {name: _effective(tool, rules.get(name)) for name, tool in registry.tools(tenant).items()}


def named(tenant: Tenant, name: str) -> EffectiveTool:
    if shared := registry.shared().get(name):  # which needs no source to be asked, and is read for every call
        return _effective(shared, db.first(ToolRule, tenant=tenant.pk, tool=name))
    known = effective_tools(tenant)
    if name not in known:
        raise NotFound(f'there is no tool "{name[:200]}"{did_you_mean(name, known)}', code="unknown_tool")
    return known[name]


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
    assistant_files_and_stops: bool = False,
) -> ToolRule:
    actor.require(ADMIN, to="edit the tool policy")
    named(actor.tenant, name)
    if not risky and is_always_risky(registry.tools(actor.tenant)[name]):
        raise Invalid(f'"{name}" changes things, so it always needs an approval')
    agents = list(dict.fromkeys(agents))
    if unknown := [agent for agent in agents if agent not in registry.BUILT_IN_AGENTS]:
        raise Invalid(f'"{unknown[0]}" is not a built-in agent; an agent of your own lists its tools itself')
    values = {"enabled": enabled, "risky": risky, "agents": agents, "roles": check_roles(roles)}
    values["assistant_files_and_stops"] = assistant_files_and_stops
    with db.writing():
        return ToolRule.objects.update_or_create(tenant=actor.tenant, tool=name, defaults=values)[0]


def set_approval(actor: Actor, name: str, *, needed: bool) -> ToolRule:
    """Say whether a tool's calls need an approval, and leave the rest of its rule as it is."""
    with db.writing():
        list(ToolRule.objects.select_for_update().filter(tenant=actor.tenant, tool=name))
        now = named(actor.tenant, name)
        rest = {"enabled": now.enabled, "assistant_files_and_stops": now.assistant_files_and_stops}
        return set_rule(actor, name, risky=needed, agents=now.tool.agents, roles=now.tool.roles, **rest)


def require_approval_again(tenant_id: UUID, names: Iterable[str]) -> None:
    """Make every call of these tools need an approval, since they are no longer what an admin decided about."""
    changed = set(names)
    with db.writing():
        for rule in ToolRule.objects.select_for_update().filter(tenant=tenant_id):
            if rule.tool in changed and not rule.risky:
                rule.risky = True
                rule.save()  # one at a time, so that the audit log has each


def is_always_risky(defined: Tool) -> bool:
    return defined.risky and not defined.may_be_trusted


def _effective(tool: Tool, rule: ToolRule | None) -> EffectiveTool:
    if rule is None:
        return EffectiveTool(tool)
    risky = rule.risky or is_always_risky(tool)
    return EffectiveTool(
        replace(tool, risky=risky, agents=rule.agents, roles=rule.roles), rule.enabled, rule.assistant_files_and_stops
    )
