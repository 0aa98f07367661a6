"""Importing pydantic-ai and the providers' libraries. That takes seconds, which must not stall the loop's calls."""

import asyncio
from importlib import import_module
from types import ModuleType
from typing import Any

from django.conf import settings

from qadra.connections import kinds
from qadra.core.models import Connection
from qadra.llm import resolution
from qadra.llm.providers import PROVIDERS

_imported: dict[str, ModuleType] = {}


async def imported(name: str) -> Any:
    """Return a module that needs pydantic-ai."""
    if name not in _imported:
        _imported[name] = await asyncio.to_thread(import_module, name)
    return _imported[name]


def preload() -> None:
    """Import what the installation's model and the tenants' connections need."""
    rows = Connection.objects.filter(kind=kinds.MODEL).only("options")
    providers = {PROVIDERS[resolution.options_of(row).provider] for row in rows}
    if settings.QADRA_MODEL:
        providers.add(resolution.of_the_installation(settings.QADRA_MODEL).provider)
    for provider in providers:
        provider.require_installed()
        import_module("qadra.llm.tool_calling")
        import_module(f"pydantic_ai.models.{provider.module}")
