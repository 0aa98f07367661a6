"""Reading a database's catalogue. A few queries read all of it, and need no more rights than a reader has."""

from collections.abc import Collection

from agents.sources.sql import tables
from agents.sources.sql.catalogues import mysql, postgres, sqlite
from agents.sources.sql.catalogues.records import Column, Name, Table
from agents.sources.sql.sessions import Session

__all__ = ["Column", "Name", "Table", "read"]

_READERS = {"sqlite": sqlite.read, "postgres": postgres.read, "mysql": mysql.read}


def read(session: Session, allowed: Collection[str]) -> list[Table]:
    """Return the tables and views of an open session that the guard lets a query read, each by a name that it takes."""
    found = []
    for table in _READERS[session.dialect](session, allowed):
        if not tables.is_listed(table.full_name, allowed, session.dialect):
            table.is_qualified = True  # the allowlist may name it with its schema, though that is the current one
        if table.columns and tables.is_listed(table.full_name, allowed, session.dialect):
            found.append(table)
    return sorted(found, key=lambda table: table.full_name)
