"""Setting the targets that a tool may act on. They name the installation's files and services, so no tenant may."""

import re

from agents.models.tools import AllowedTarget
from agents.tools import registry, rules
from agents.tools.contract import Allowlist
from qadra import connections
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden, Invalid, NotFound
from qadra.core.models import Connection, Tenant


def allow(actor: Actor, tool: str, name: str, value: str = "", connection: str | None = None) -> AllowedTarget:
    """Add a target, or redefine the one of this name. The only connection of the right kind need not be named."""
    _require_superuser(actor)
    allowlist = rules.named(actor.tenant, tool).tool.targets
    if not isinstance(allowlist, Allowlist):
        raise Invalid(f'"{tool}" has no allowlist; these have: {", ".join(tools_with_allowlist())}')
    if not re.fullmatch(r"[^\s\x00-\x1f](?:[^\x00-\x1f]{0,198}\S)?", name):
        raise Invalid("a target's name is one line of up to 200 characters, with no space at either end")
    allowlist.check(value or name)
    fields = {"value": value or name, "connection": _connection(actor.tenant, tool, allowlist.connection, connection)}
    with db.writing():
        return AllowedTarget.objects.update_or_create(tenant=actor.tenant, tool=tool, name=name, defaults=fields)[0]


def disallow(actor: Actor, tool: str, name: str) -> None:
    _require_superuser(actor)
    with db.writing():
        removed, _ = AllowedTarget.objects.filter(tenant=actor.tenant, tool=tool, name=name).delete()
    if not removed:
        raise NotFound(f'"{name}" is not a target of "{tool}"')


def tools_with_allowlist() -> list[str]:
    return [name for name, tool in registry.shared().items() if isinstance(tool.targets, Allowlist)]


def _connection(tenant: Tenant, tool: str, kind: str | None, name: str | None) -> Connection | None:
    if kind is None:
        if name:
            raise Invalid(f'"{tool}" uses no connection')
        return None
    found = [connections.named(tenant.id, name)] if name else list(tenant.connections.filter(kind=kind))
    if not found:
        raise Invalid(f'"{tool}" needs a connection; add one with `qadra connection add NAME URL --kind {kind}`')
    if len(found) > 1:
        raise Invalid(f"name the connection to use: {', '.join(sorted(row.name for row in found))}")
    if found[0].kind != kind:
        raise Invalid(f'"{tool}" needs a connection of the kind {kind}, and "{name}" is {found[0].kind}')
    return found[0]


def _require_superuser(actor: Actor) -> None:
    if not actor.is_superuser:
        raise Forbidden("only the system administrator sets allowlists")
