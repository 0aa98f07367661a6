"""Every tool: Qadra's own, those that other packages offer, and those that only one tenant has."""

from collections.abc import Callable, Iterable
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

_registered: list[Tool] = []
_sources: list[ToolSource] = []


def register(*tools: Tool) -> None:
    """Register tools that every tenant has. Call it from an app's `ready`."""
    _registered.extend(tools)
    shared.cache_clear()


def add_source(source: ToolSource) -> None:
    """Register, from an app's `ready`, a function that returns a tenant's further tools. It may use the database."""
    _sources.append(source)


@cache
def shared() -> dict[str, Tool]:
    found: dict[str, Tool] = {}
    for tool in (*_registered, *(point.load() for point in entry_points(group=ENTRY_POINT_GROUP))):
        if found.setdefault(tool.name, tool) is not tool:
            raise ImproperlyConfigured(f'two tools are named "{tool.name}"')
    return found


def tools(tenant: Tenant) -> dict[str, Tool]:
    """Return a tenant's tools before its rules are applied. No tenant's tool can take a shared tool's name."""
    return shared() | {tool.name: tool for source in _sources for tool in source(tenant) if tool.name not in shared()}
