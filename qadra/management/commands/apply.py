from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from qadra.core import members
from qadra.core.actors import Actor
from qadra.core.commands import Command as BaseCommand
from qadra.core.commands import add_tenant_and_json
from qadra.operations.definitions import applying, folder


class Command(BaseCommand):
    help = "Make a tenant's flows, triggers, tests, agents and tool policy match a folder: all of them, or none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", metavar="DIR", type=Path)
        parser.add_argument("--plan", action="store_true", help="say what would change, and change nothing")
        parser.add_argument("--prune", action="store_true", help="delete what the folder lacks, other than flows")
        parser.add_argument("--allow-missing", action="store_true", help="save flows that need what is not set up yet")
        parser.add_argument("--as", dest="run_as", metavar="USER", help="run every trigger as this member")
        add_tenant_and_json(parser)

    def handle(self, *, directory: Path, tenant: str, plan: bool, **given: Any) -> None:
        options = applying.Options(plan=plan, **{name: given[name] for name in ("prune", "allow_missing", "run_as")})
        outcome = applying.apply(Actor.system(members.tenant_named(tenant)), folder.read(directory), options)
        lines = [f"{each.action:7} {each.what}{each.detail and ': '}{each.detail}" for each in outcome.changes]
        lines += [f"{'keep':7} {what}: it is not in the folder" for what in outcome.kept]
        lines += [f"warning {warning}" for warning in outcome.warnings]
        for webhook in outcome.webhooks:
            secret = webhook["secret"] or "give it the sender's, with `qadra trigger change --secret-stdin`"
            lines += [f'The webhook "{webhook["name"]}" of "{webhook["flow"]}" is new.']
            lines += [f"  url: {webhook['url']}", f"  secret: {secret}"]
        count = len(outcome.changes)
        ending = f"Changes {'planned' if plan else 'applied'}: {count}." if count else "Nothing to change."
        self.report({"applied": not plan, **asdict(outcome)}, "\n".join([*lines, ending]))
