"""A connection outside the process's pool, for short statements that must never queue behind other work."""

import threading
from typing import TYPE_CHECKING, Any

from django.db import DEFAULT_DB_ALIAS, connections

from qadra.core import db

if TYPE_CHECKING:
    import psycopg


class ReservedConnection:
    """Any thread may use it. It connects on first use, and again after a failure. SQLite needs none."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: psycopg.Connection | None = None

    def sql(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """Act as `db.sql`, outside any transaction. The statement must find its rows by their keys."""
        database: Any = connections[DEFAULT_DB_ALIAS]
        if database.vendor == "sqlite":
            return db.sql(statement, *parameters)
        with self._lock, database.wrap_database_errors:
            if self._connection is None or self._connection.closed:
                self._connection = database.reserve_connection()
            return db.execute(self._connection, statement, parameters)
