"""The kind of connection `database`."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from agents.sources.sql import endpoints, threads
from qadra.connections.client import ConnectionClient
from qadra.connections.kinds import ConnectionKind, ConnectionOptions, options_of
from qadra.core.errors import Invalid
from qadra.core.models import Connection

if TYPE_CHECKING:
    from agents.sources.sql.sessions import Session

SCHEMES = tuple(endpoints.DIALECTS)


class DatabaseOptions(ConnectionOptions):
    writable: bool = Field(False, description="The tool sql_execute may insert, update and delete its rows.")


def is_writable(connection: Connection) -> bool:
    return bool(options_of(connection).writable)


def _check_url(url: str) -> str:
    """Return the URL with a SQLite file's path made absolute, since the server and workers start in other folders."""
    if (dialect := endpoints.dialect_of(url)) is None:
        raise Invalid(f"a database's URL starts with one of: {', '.join(SCHEMES)}")
    if dialect != "sqlite":
        return url
    path = url.partition(":///")[2].partition("?")[0]
    if path in ("", ":memory:"):
        raise Invalid("name a SQLite file as sqlite:///relative/path or sqlite:////full/path")
    return f"sqlite:///{Path(path).expanduser().absolute()}"


def _prepare(client: ConnectionClient, options: DatabaseOptions) -> None:
    if not client.credentials.is_trusted:
        endpoints.parse(client.credentials.url)


async def _test(client: ConnectionClient) -> str:
    """Connect, count the tables that the tools may use, and name the listed ones that are not there."""

    def work(session: "Session") -> str:
        from agents.sources.sql import catalogues, tables

        listed = client.connection.tables
        with session.open():
            names = [table.full_name for table in catalogues.read(session, listed)]
            found = f"It is {session.product()}, with {len(names):,} table{'' if len(names) == 1 else 's'} to read."
        missing = [
            name for name in listed if not any(tables.is_listed(each, [name], session.dialect) for each in names)
        ]
        return f"{found} Its user sees no table named {', '.join(missing)}." if missing else found

    return await threads.in_session(client.connection, work)


DATABASE = ConnectionKind(
    name="database",
    label="Database",
    example_url="postgresql://user:password@db.example/shop",
    schemes=SCHEMES,
    check_url=_check_url,
    options=DatabaseOptions,
    has_tables=True,
    prepare=_prepare,
    test=_test,
    http_refusal="is a database, not an HTTP service",
)
