from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from qadra.core import members
from qadra.core.commands import Command as BaseCommand
from qadra.core.commands import add_tenant_and_json
from qadra.core.errors import Invalid
from qadra.operations.definitions import credentials, current, folder


class Command(BaseCommand):
    help = "Write a tenant's published flows, triggers, tests, agents and tool policy to a folder."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", metavar="DIR", type=Path)
        parser.add_argument("--prune", action="store_true", help="delete the files of flows and agents that are gone")
        parser.add_argument("--allow-credentials", action="store_true", help="even if an Http node seems to hold one")
        add_tenant_and_json(parser)

    def handle(self, *, directory: Path, tenant: str, prune: bool, allow_credentials: bool, **_: Any) -> None:
        definitions = current.read(members.tenant_named(tenant))
        if not allow_credentials and (places := list(credentials.places(definitions))):
            advice = "these look like secrets; move each to a connection and update tests, or use --allow-credentials:"
            raise Invalid("\n  ".join([advice, *places]), code="has_credentials", details=places)
        others = [str(path) for path in folder.write(directory, definitions, prune=prune)]
        counts = {kind: len(named) for kind, named in vars(definitions).items()}
        lines = [f"Wrote to {directory}: " + ", ".join(f"{kind}: {count}" for kind, count in counts.items())]
        lines += [f"Deleted {path}" if prune else f"{path} is of nothing here; --prune deletes it" for path in others]
        self.report({**counts, "deleted" if prune else "kept": others}, "\n".join(lines))
