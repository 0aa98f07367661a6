"""Sources of tools. Each is a folder here, whose `tools.register` adds them to the registry."""

from importlib import import_module

SOURCES = ("sql", "ops", "mcp", "mail", "chat", "openapi", "http")
"""Tools are listed, and offered to a model, in this order."""


def register_all() -> None:
    for source in SOURCES:
        import_module(f"{__name__}.{source}.tools").register()
