"""What Qadra's management commands share: a ready database, a tenant, `--json`, and errors without tracebacks."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from django.core.management import BaseCommand
from django.core.serializers.json import DjangoJSONEncoder
from django.db import Error, OperationalError

from qadra.core import db, members, metrics
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, NotFound, QadraError

FAILED, BAD_INPUT, PAUSED = 1, 2, 3

# Text from a flow or a model must not be able to move the cursor or retitle a terminal.
_CONTROLS = {code: "\ufffd" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"} | {0x0D: ""}


_ASCII_SYMBOLS = {"✓": "+", "✗": "x", "↑": "^", "→": "->", "…": "...", "─": "-"}


def symbol(mark: str) -> str:
    """Return a mark such as ✓, or its ASCII stand-in if the output's encoding is not Unicode."""
    return mark if (sys.stdout.encoding or "utf").lower().startswith("utf") else _ASCII_SYMBOLS[mark]


def printable(text: str) -> str:
    return text.translate(_CONTROLS)


class Command(BaseCommand):
    requires_system_checks: list[str] = []  # they import the whole API, which doubles the time to start
    suppressed_base_arguments = {"--version", "--verbosity", "--settings", "--pythonpath", "--traceback"}
    upgrades_database = False

    def execute(self, *args: Any, **options: Any) -> None:
        self.as_json = bool(options.get("json"))
        try:
            db.prepare(upgrade=self.upgrades_database)
            super().execute(*args, **options)
        except OperationalError as error:
            self._exit_with(QadraError(f"cannot use the database: {error}", code="database"))
        except QadraError as error:
            self._exit_with(error)
        finally:
            with suppress(Error):
                metrics.flush()

    def say(self, text: str) -> None:
        """Write a message to standard output, or with `--json` to standard error."""
        output = self.stderr if self.as_json else self.stdout
        output.write(printable(text), style_func=str)
        output.flush()

    def report(self, value: Any, text: str) -> None:
        """Write the command's result: `value` with `--json`, otherwise `text`."""
        if self.as_json:
            self.stdout.write(json.dumps(value, indent=2, cls=DjangoJSONEncoder))
        elif text:
            self.say(text)

    def report_list(self, rows: Sequence[dict[str, Any]], columns: Sequence[str], *, empty: str) -> None:
        self.report({"results": rows, "next": None}, _table(rows, columns) if rows else empty)

    def _exit_with(self, error: QadraError) -> None:
        self.report({"error": {"code": error.code, "message": error.message, "details": error.details}}, "")
        self.stderr.write(f"qadra: {printable(error.message)}")
        sys.exit(BAD_INPUT if isinstance(error, Invalid | NotFound) else FAILED)


class Subcommands(Command):
    """A command made of actions, such as `token create`. Each is a method, and its docstring is its help."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        self._actions = parser.add_subparsers(required=True, metavar="ACTION")
        self.add_actions()

    def add_actions(self) -> None:
        """Override this to call `action` for each of the command's actions."""

    def action(self, name: str, method: Callable[..., None]) -> ArgumentParser:
        parser = self._actions.add_parser(name, help=method.__doc__, description=method.__doc__)
        add_tenant_and_json(parser)
        parser.set_defaults(method=method)
        return parser

    def handle(self, *, method: Callable[..., None], tenant: str, **options: Any) -> None:
        self.tenant_name = tenant
        method(**options)

    def actor(self, *, create_tenant: bool = False) -> Actor:
        return Actor.system(members.tenant_named(self.tenant_name, create=create_tenant))


def add_tenant_and_json(parser: ArgumentParser) -> None:
    parser.add_argument("--tenant", default=members.DEFAULT_TENANT, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="write one JSON value to standard output")


def add_roles(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--role", dest="roles", metavar="ROLE", action="extend", nargs="+", default=[], help=help)


def _table(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> str:
    def cell(value: Any) -> str:
        return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)

    lines = [[column.upper() for column in columns], *([cell(row[column]) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
