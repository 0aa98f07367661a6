import sys
from argparse import ArgumentParser
from typing import Any

from qadra import connections
from qadra.connections import editing, kinds
from qadra.connections.schemas import NewConnection
from qadra.core.actors import Actor
from qadra.core.commands import Subcommands, add_roles, printable
from qadra.core.errors import Invalid
from qadra.core.models import Connection
from qadra.core.schemas import parse
from qadra.llm import providers, setup
from qadra.management import connection_flags

_OAUTH = {
    "token_url": ("URL", "where the provider gives out tokens"),
    "client_id": ("ID", "the client's id at the provider"),
    "client_secret": ("SECRET", "the client's secret, or - to read that from standard input"),
    "scope": ("SCOPES", "the scopes to ask for, with spaces between"),
    "authorize_url": ("URL", "where a person gives consent, after Connect in the admin (default: client credentials)"),
}
_MODEL_FLAGS = {"provider": "--provider", "key": "--key", "models": "--model", "prices": "--price"}


class Command(Subcommands):
    help = "Manage a tenant's named outside services. Their credentials are stored encrypted."

    def add_actions(self) -> None:
        add = self.action("add", self.add)
        add.add_argument("name", metavar="NAME")
        add.add_argument("url", metavar="URL")
        add.add_argument("--kind", choices=list(kinds.every()), help="default: by the URL's scheme")
        add.add_argument("--header", dest="headers", metavar="'NAME: VALUE'", action="append", default=[])
        _add_plain(add)
        add_roles(add, "who may ask an agent about it, or save a flow that uses it (default: everyone in the tenant)")
        only = "of a database, the only tables that may be used (default: all)"
        add.add_argument("--table", dest="tables", metavar="TABLE", action="extend", nargs="+", default=[], help=only)
        add.add_argument("--rate", metavar="COUNT/UNIT", help="the most calls that all workers make, such as 10/s")
        trusted = "what it gives does not make an execution untrusted"
        add.add_argument("--trusted-source", action="store_true", help=trusted)
        oauth = add.add_argument_group(f"OAuth 2, with --kind {_oauth_kinds()}")
        for name, (metavar, meaning) in _OAUTH.items():
            oauth.add_argument(f"--oauth-{name.replace('_', '-')}", metavar=metavar, help=meaning)
        model = add.add_argument_group("with --kind model")
        model.add_argument("--provider", help=f"one of {', '.join(providers.PROVIDERS)}")
        model.add_argument("--key", help="its API key, or - to read that from standard input")
        offered = "a model to offer; the first becomes the default if there is none"
        model.add_argument(
            "--model", dest="models", metavar="MODEL", action="extend", nargs="+", default=[], help=offered
        )
        priced = "US dollars for a million tokens in and out, of one model or of all (default: the list prices)"
        model.add_argument("--price", dest="prices", metavar="[MODEL=]IN,OUT", action="append", default=[], help=priced)
        connection_flags.add_to(add)
        self.action("test", self.test).add_argument("name", metavar="NAME")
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
        actor, defined = self.actor(create_tenant=True), kinds.for_url(url, kind)
        given: dict[str, Any] = {"name": name, "url": url, "headers": pairs, "plain": plain, "roles": roles}
        chosen, oauth = connection_flags.read(defined, options), _oauth_client(defined, options)
        model = {option: options[option] for option in _MODEL_FLAGS if options[option]}
        shared = {option: options[option] for option in ("rate", "trusted_source") if options[option]}
        if defined.name == kinds.MODEL:
            if tables:
                raise Invalid("only a database has tables")
            if shared:
                raise Invalid(f"--{next(iter(shared)).replace('_', '-')} is not for --kind model")
            self._add_model(actor, given | model)
            return
        if model:
            raise Invalid(f"{_MODEL_FLAGS[next(iter(model))]} is for --kind model")
        given |= shared | {"kind": defined.name, "tables": tables, "options": chosen, "oauth": oauth}
        draft = editing.draft_new(actor, parse(NewConnection, given), replace=True)
        self._report_saved(editing.commit(actor, draft), *draft.notes)
        if oauth and oauth.get("authorize_url"):
            self.say(f"To get its tokens, open {name} under Connections in the admin, and press Connect.")

    def _add_model(self, actor: Actor, given: dict[str, Any]) -> None:
        if given.get("key") == "-":
            given["key"] = sys.stdin.readline()
        given["prices"] = setup.read_prices(given.get("prices", []))
        self._report_saved(setup.add(actor, parse(setup.NewModelConnection, given), replace=True))
        if not setup.choices(actor).default:
            self.say(f"To make one of its models the default: qadra model default {given['name']}:MODEL")

    def test(self, name: str, **_: Any) -> None:
        """Try a connection, without changing anything."""
        actor = self.actor()
        is_model = connections.named(actor.tenant.id, name).kind == kinds.MODEL
        result = (setup if is_model else editing).test(actor, name)
        self.report(result.as_json(), f"{name} works ({result.seconds:g} s). {result.reply}")

    def review(self, name: str, plain: list[str], **_: Any) -> None:
        """Say which parts of a stored connection are plain. Every other part is then secret."""
        self._report_saved(connections.review(connections.named(self.actor().tenant.id, name), plain))

    def remove(self, name: str, **_: Any) -> None:
        """Remove a connection."""
        removed = _row(connections.named(self.actor().tenant.id, name))
        editing.remove(self.actor(), name)
        self.report(removed, f"Removed {name}.")

    def list(self, **_: Any) -> None:
        """List the connections, without their credentials."""
        rows = [_row(connection) for connection in self.actor().tenant.connections.order_by("name")]
        self.report_list(rows, ["name", "kind", "address", "roles", "tables"], empty="No connections yet.")
        self._warn(*rows)

    def _report_saved(self, connection: Connection, *notes: str) -> None:
        (row := _row(connection))["warnings"][:0] = notes
        self.report(row, f"Saved {connection.name}: {connection.address}")
        self._warn(row)

    def _warn(self, *rows: dict[str, Any]) -> None:
        for row in rows:
            for warning in row["warnings"]:
                self.stderr.write(printable(f"Warning: {row['name']}: {warning}."), style_func=str)


def _oauth_kinds() -> str:
    return " or ".join(kind.name for kind in kinds.every().values() if kind.takes_oauth)


def _oauth_client(kind: kinds.ConnectionKind, options: dict[str, Any]) -> dict[str, str] | None:
    given = {name: value for name in _OAUTH if (value := options[f"oauth_{name}"]) is not None}
    if given and not kind.takes_oauth:
        raise Invalid(f"--oauth-{next(iter(given)).replace('_', '-')} is for --kind {_oauth_kinds()}")
    if given.get("client_secret") == "-":
        given["client_secret"] = sys.stdin.readline()
    return given or None


def _add_plain(parser: ArgumentParser) -> None:
    meaning = "a header or a query parameter that is no secret, or `path`; it is not redacted from replies"
    parser.add_argument("--plain", metavar="NAME", action="extend", nargs="+", default=[], help=meaning)


def _row(connection: Connection) -> dict[str, Any]:
    row = {name: getattr(connection, name) for name in ("id", "name", "kind", "address", "roles", "tables", "plain")}
    row |= {"rate": connection.rate, "trusted_source": connection.trusted_source}
    return (connection.options or {}) | row | {"warnings": connections.warnings(connection)}
