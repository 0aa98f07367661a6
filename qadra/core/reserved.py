"""A connection outside the process's pool, for short statements that must never queue behind other work."""

import threading
from typing import TYPE_CHECKING, Any

from django.db import connection

from qadra.core import db

if TYPE_CHECKING:
    import psycopg


class ReservedConnection:
    """Any thread may use it. It connects on first use, and again after a failure. SQLite needs none.

    Each statement is a transaction, and must find its rows by their keys.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: psycopg.Connection | None = None
        self._prepared: dict[bytes, bytes] = {}

    def sql(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """Act as `db.sql`."""
        if connection.vendor == "sqlite":
            return db.sql(statement, *parameters)
        with self._lock, connection.wrap_database_errors:
            return db.execute(self._connected(), statement, parameters)

    def as_text(self, statement: bytes, parameters: list[bytes]) -> list[list[bytes | None]]:
        """Run a query of PostgreSQL's with parameters and results as text. A cursor would cost as much as a step."""
        with self._lock:
            postgresql = self._connected()
            try:
                result = self._send(postgresql, statement, parameters)
            except Exception:
                postgresql.close()  # and with it whatever it has prepared
                with connection.wrap_database_errors:
                    raise
        return [[result.get_value(row, column) for column in range(result.nfields)] for row in range(result.ntuples)]

    def _send(self, postgresql: "psycopg.Connection", statement: bytes, parameters: list[bytes]) -> Any:
        if postgresql.prepare_threshold is None:  # as through a pooler
            return _checked(postgresql.pgconn.exec_params(statement, parameters))
        if (name := self._prepared.get(statement)) is None:
            _checked(postgresql.pgconn.prepare(name := b"qadra%d" % len(self._prepared), statement))
            self._prepared[statement] = name
        return _checked(postgresql.pgconn.exec_prepared(name, parameters))

    def _connected(self) -> "psycopg.Connection":
        if self._connection is None or self._connection.closed:
            with connection.wrap_database_errors:
                self._connection, self._prepared = connection.reserve_connection(), {}  # type: ignore[attr-defined]
        return self._connection


def _checked(result: Any) -> Any:
    if result.error_message:
        from psycopg.errors import error_from_result

        raise error_from_result(result)
    return result
