"""Sessions on a tenant's databases. One that reads stops a write by itself, whatever the guard lets through."""

from dataclasses import replace

from agents.sources.sql import endpoints
from agents.sources.sql.errors import DatabaseUnreachable
from agents.sources.sql.sessions.base import Session
from agents.sources.sql.sessions.mysql import MySQL
from agents.sources.sql.sessions.postgres import Postgres
from agents.sources.sql.sessions.sqlite import Demo, SQLite
from qadra.connections.client import ConnectionClient
from qadra.core.errors import Forbidden, QadraError

__all__ = ["Session", "for_client", "for_demo", "session_for"]

MAX_ADDRESSES = 4
"""How many of a host's addresses are tried, since each can hold a thread until it times out."""

_CLASSES: dict[str | None, type[Session]] = {"sqlite": SQLite, "postgres": Postgres, "mysql": MySQL}


def session_for(name: str, url: str, seconds: float) -> Session:
    """Return an unopened session on the database at a URL that the system administrator gave."""
    return _CLASSES[endpoints.dialect_of(url)](name, url, seconds)


def for_demo(seconds: float) -> Session:
    return Demo("demo", "sqlite://", seconds)


def for_client(client: ConnectionClient, seconds: float) -> Session:
    """Return an unopened session on a connection's database. If a tenant's admin added it, this checks its address."""
    url = client.credentials.url
    if client.credentials.is_trusted:
        return session_for(client.name, url, seconds)
    endpoint = endpoints.parse(url)
    try:
        checked = replace(endpoint, addresses=client.checked_addresses(endpoint.port)[:MAX_ADDRESSES])
    except Forbidden:
        raise
    except QadraError as error:
        raise DatabaseUnreachable(f'cannot connect to the database "{client.name}": {error.message}') from None
    return _CLASSES[endpoints.dialect_of(url)](client.name, checked, seconds)
