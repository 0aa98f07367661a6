"""Reading an Agent node's `tools`. It needs no tenant, so a name means the same when the flow is saved and run."""

from collections.abc import Iterable, Iterator

from agents.builtin.flow_tool import RUN_FLOW
from agents.sources.sql import tools as sql
from agents.tools import registry, rules
from agents.tools.contract import ConnectionTargets, Grant
from flows.services import access
from qadra.core.actors import Actor
from qadra.core.errors import did_you_mean

ASK_PERSON = "ask_person"
TARGET_SEPARATOR = ":"


def parse(names: Iterable[str], connection: str | None) -> Grant:
    """Return what these names give: each is `TOOL`, `TOOL:TARGET`, a flow's name, `run_flow:FLOW` or `ask_person`."""
    targets: dict[str, frozenset[str] | None] = {}
    connections, flows, may_ask_people = set(filter(None, [connection])), [], False
    for name in names:
        tool, _, target = name.partition(TARGET_SEPARATOR)
        offered_by, is_of_connection, _ = tool.partition(registry.CONNECTION_SEPARATOR)
        if name == ASK_PERSON:
            may_ask_people = True
        elif tool == RUN_FLOW.name:
            if not target:
                raise ValueError(f"list each flow by its name; {RUN_FLOW.name} starts none inside a flow")
            flows.append(target)
        elif tool in registry.shared() or is_of_connection:
            if tool in sql.NAMES or rules.acts_on_connections(tool):  # their targets are connections
                target = target or connection or ""
                connections.update({target} - {"", sql.DEMO if tool in sql.NAMES else ""})
            elif tool not in registry.shared():
                connections.add(offered_by)
            earlier = targets.get(tool, frozenset())
            targets[tool] = earlier | {target} if target and earlier is not None else None
        else:
            flows.append(name)
    return Grant(
        targets=targets,
        connections=frozenset(connections),
        flows=tuple(dict.fromkeys(flows)),
        may_ask_people=may_ask_people,
    )


def missing(actor: Actor, grant: Grant) -> Iterator[str]:
    """Say which of a grant's tools and flows the tenant does not have, and which tools it leaves with no target."""
    lacking = sorted(grant.targets.keys() - registry.select(actor.tenant, grant.targets).keys())
    flows = set(access.flows(actor).values_list("name", flat=True)) if grant.flows else set()
    lacking += [name for name in grant.flows if name not in flows]
    tools = registry.tools(actor.tenant) if lacking else {}
    for name in lacking:
        yield f'there is no tool or flow "{name}"{did_you_mean(name, [*tools, *flows, ASK_PERSON])}'
    yield from _misdirected(actor, grant)


def _misdirected(actor: Actor, grant: Grant) -> Iterator[str]:
    """Say which tools are limited to a connection of another kind, as `send_email` is by a node's database."""
    for name, only in grant.targets.items():
        targets = tool.targets if (tool := registry.shared().get(name)) else None
        if only and isinstance(targets, ConnectionTargets):
            for connection in actor.tenant.connections.filter(name__in=only).exclude(kind=targets.kind):
                advice = f"name one of the kind {targets.kind}, as {name}{TARGET_SEPARATOR}NAME"
                yield f'"{name}" cannot use the connection "{connection}"; {advice}'
