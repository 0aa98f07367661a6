import sys
from argparse import ArgumentParser
from typing import Any

from qadra import connections
from qadra.connections import kinds
from qadra.core.commands import Subcommands, add_roles, printable
from qadra.core.errors import Invalid
from qadra.core.models import Connection
from qadra.core.schemas import parse
from qadra.llm import providers, setup


class Command(Subcommands):
    help = "Manage a tenant's named outside services. Their credentials are stored encrypted."

    def add_actions(self) -> None:
        add = self.action("add", self.add)
        add.add_argument("name", metavar="NAME")
        add.add_argument("url", metavar="URL")
        add.add_argument("--kind", choices=list(kinds.every()), help="default: database or http, by the URL")
        add.add_argument("--header", dest="headers", metavar="'NAME: VALUE'", action="append", default=[])
        _add_plain(add)
        add_roles(add, "who may ask an agent about it, or save a flow that uses it (default: everyone in the tenant)")
        only = "of a database, the only tables that may be read (default: all)"
        add.add_argument("--table", dest="tables", metavar="TABLE", action="extend", nargs="+", default=[], help=only)
        model = add.add_argument_group("with --kind model")
        model.add_argument("--provider", help=f"one of {', '.join(providers.PROVIDERS)}")
        model.add_argument("--key", help="its API key, or - to read that from standard input")
        offered = "a model to offer; the first becomes the default if there is none"
        model.add_argument(
            "--model", dest="models", metavar="MODEL", action="extend", nargs="+", default=[], help=offered
        )
        priced = "US dollars for a million tokens in and out, of one model or of all (default: the list prices)"
        model.add_argument("--price", dest="prices", metavar="[MODEL=]IN,OUT", action="append", default=[], help=priced)
        review = self.action("review", self.review)
        review.add_argument("name", metavar="NAME")
        _add_plain(review)
        self.action("remove", self.remove).add_argument("name", metavar="NAME")
        self.action("list", self.list)

    def add(
        self,
        name: str,
        url: str,
        kind: str | None,
        headers: list[str],
        plain: list[str],
        roles: list[str],
        tables: list[str],
        **options: Any,
    ) -> None:
        """Add a connection, or replace the one of this name."""
        if not all(":" in header for header in headers):
            raise Invalid("--header must look like 'Name: value'")
        pairs = {key.strip(): value.strip() for key, _, value in (header.partition(":") for header in headers)}
        actor = self.actor(create_tenant=True)
        common: dict[str, Any] = {"headers": pairs, "plain": plain, "roles": roles}
        model = {option: options[option] for option in ("provider", "key", "models", "prices") if options[option]}
        if kind != kinds.MODEL:
            if model:
                raise Invalid(f"--{next(iter(model)).removesuffix('s')} is for --kind model")
            self._report_saved(connections.save(actor.tenant, name, url, kind=kind, tables=tables, **common))
            return
        if tables:
            raise Invalid("only a database has tables")
        if model.get("key") == "-":
            model["key"] = sys.stdin.readline()
        model["prices"] = setup.read_prices(options["prices"])
        new = parse(setup.NewModelConnection, {"name": name, "url": url, **common, **model})
        self._report_saved(setup.add(actor, new, replace=True))
        if not setup.choices(actor).default:
            self.say(f"To make one of its models the default: qadra model default {name}:MODEL")

    def review(self, name: str, plain: list[str], **_: Any) -> None:
        """Say which parts of a stored connection are plain. Every other part is then secret."""
        self._report_saved(connections.review(connections.named(self.actor().tenant.id, name), plain))

    def remove(self, name: str, **_: Any) -> None:
        """Remove a connection."""
        connection = connections.named(self.actor().tenant.id, name)
        removed = _row(connection)
        connection.delete()
        self.report(removed, f"Removed {name}.")

    def list(self, **_: Any) -> None:
        """List the connections, without their credentials."""
        rows = [_row(connection) for connection in self.actor().tenant.connections.order_by("name")]
        self.report_list(rows, ["name", "kind", "address", "roles", "tables"], empty="No connections yet.")
        self._warn(*rows)

    def _report_saved(self, connection: Connection) -> None:
        self.report(row := _row(connection), f"Saved {connection.name}: {connection.address}")
        self._warn(row)

    def _warn(self, *rows: dict[str, Any]) -> None:
        for row in rows:
            for warning in row["warnings"]:
                self.stderr.write(printable(f"Warning: {row['name']}: {warning}."), style_func=str)


def _add_plain(parser: ArgumentParser) -> None:
    meaning = "a header or a query parameter that is no secret, or `path`; it is not redacted from replies"
    parser.add_argument("--plain", metavar="NAME", action="extend", nargs="+", default=[], help=meaning)


def _row(connection: Connection) -> dict[str, Any]:
    row = {name: getattr(connection, name) for name in ("id", "name", "kind", "address", "roles", "tables", "plain")}
    return row | (connection.options or {}) | {"warnings": connections.warnings(connection)}
