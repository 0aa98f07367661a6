"""Every tool: Qadra's own, those that other packages offer, and those that only one tenant has."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from importlib.metadata import entry_points

from django.core.exceptions import ImproperlyConfigured

from agents.tools.contract import Tool
from qadra.core.models import Tenant

ENTRY_POINT_GROUP = "qadra.tools"
BUILT_IN_AGENTS = ("data", "knowledge", "ops", "supervisor", "assistant")
CONNECTION_SEPARATOR = "__"
"""Joins a connection's name to the name of a tool that it offers, as in `tracker__close_issue`."""

ToolSource = Callable[[Tenant], Iterable[Tool]]
ToolLookup = Callable[[Tenant, Collection[str]], Iterable[Tool]]

_registered: list[Tool] = []
_sources: list[tuple[ToolSource, ToolLookup | None]] = []


def register(*tools: Tool) -> None:
    """Register tools that every tenant has. Call it from an app's `ready`."""
    _registered.extend(tools)
    shared.cache_clear()


def add_source(source: ToolSource, *, look_up: ToolLookup | None = None) -> None:
    """Register, from an app's `ready`, a function that returns a tenant's further tools. It may use the database.

    A source of many tools also gives `look_up`, which returns those with certain names. Its list is then only for
    showing, and may shorten a large schema.
    """
    _sources.append((source, look_up))


@cache
def shared() -> dict[str, Tool]:
    found: dict[str, Tool] = {}
    for tool in (*_registered, *(point.load() for point in entry_points(group=ENTRY_POINT_GROUP))):
        if found.setdefault(tool.name, tool) is not tool:
            raise ImproperlyConfigured(f'two tools are named "{tool.name}"')
    return found


def tools(tenant: Tenant) -> dict[str, Tool]:
    """List a tenant's tools before its rules are applied. There can be thousands, so prefer `find` or `select`.

    No tenant's tool can take the name of a shared tool, or of an earlier source's.
    """
    found = dict(shared())
    for source, _ in _sources:
        found |= {tool.name: tool for tool in source(tenant) if tool.name not in found}
    return found


def find(tenant: Tenant, name: str) -> Tool | None:
    """Return a tenant's tool of this name, before its rules are applied."""
    return shared().get(name) or select(tenant, [name]).get(name)


def select(tenant: Tenant, names: Iterable[str]) -> dict[str, Tool]:
    """Return those of a tenant's tools that have these names, in the order of `tools`, without listing the rest."""
    wanted = set(names)
    found = {name: tool for name, tool in shared().items() if name in wanted}
    for source, look_up in _sources:
        if wanted := wanted - found.keys():
            offered = look_up(tenant, wanted) if look_up else source(tenant)
            found |= {tool.name: tool for tool in offered if tool.name in wanted}
    return found
