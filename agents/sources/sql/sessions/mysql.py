"""Sessions on MySQL and MariaDB."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import pymysql
from pymysql.constants import CLIENT, ER, FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from agents.sources.sql.endpoints import Endpoint
from agents.sources.sql.errors import QueryFailed
from agents.sources.sql.sessions import base
from agents.sources.sql.sessions.base import CONNECT_SECONDS, Session
from agents.sources.sql.write_guard import Write
from agents.tools.contract import OutcomeUnknown

# The server must cut the text into strings and names as the guard did.
_QUOTING_MODES = ("NO_BACKSLASH_ESCAPES", "ANSI_QUOTES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL")

_ENGINE = """
    SELECT t.engine, e.transactions FROM information_schema.tables t
    LEFT JOIN information_schema.engines e ON e.engine = t.engine
    WHERE t.table_schema = coalesce(%s, database()) AND t.table_name = %s"""


class MySQL(Session):
    dialect, driver, driver_error = "mysql", "mysql+pymysql", pymysql.Error

    @property
    def is_mariadb(self) -> bool:
        return "mariadb" in self._raw.get_server_info().lower()

    @contextmanager
    def query(self, statement: str, values: list[Any]) -> Iterator[Any]:
        cursor = self._raw.cursor(SSCursor)
        text = cursor.mogrify(statement, values)
        # Read-only still allows INTO OUTFILE and `SET STATEMENT … FOR DROP`. Neither parses as a subquery.
        cursor.execute("PREPARE only_a_query FROM %s", [f"SELECT EXISTS ({text}\n)"])
        try:
            cursor.execute(text)
            yield cursor
        finally:
            if cursor.description and cursor.fetchone() is not None:
                self.interrupt()  # or closing would read every row that is left
            with suppress(pymysql.Error):
                cursor.close()

    @contextmanager
    def write(self, write: Write, statement: str, values: list[Any], max_rows: int) -> Iterator[Any]:
        if write.returns_rows and not self.is_mariadb:  # MySQL could take the word for an alias, unlike the guard
            raise QueryFailed("MySQL has no RETURNING")
        self._require_transactions(write)
        with self._raw.cursor(SSCursor) as cursor:
            cursor.execute(statement, values)
            yield cursor
            for _ in cursor:
                pass
            counted = cursor.rownumber if write.returns_rows else cursor.rowcount
        # An upsert counts 2 for each row that it updates, and each row of its VALUES changes one at most.
        self._changed_rows = min(counted, write.listed_rows or counted)

    def changed_rows(self) -> int:
        return int(self._changed_rows)

    def roll_back(self) -> None:
        if self._is_lost() and self.is_out_of_time():
            self.interrupt()  # MySQL's own time limit is for SELECT alone, so the write would go on holding its locks
        with suppress(pymysql.Error):
            self._raw.rollback()
            if any(code == ER.WARNING_NOT_COMPLETE_ROLLBACK for _, code, _ in self._raw.show_warnings()):
                raise OutcomeUnknown(
                    "the statement was rolled back, but a trigger or a function of it has changed a table "
                    "whose engine has no transactions, and that change stays"
                )

    def product(self) -> str:
        version = self._raw.get_server_info().removeprefix("5.5.5-").partition("-")[0]
        return f"{'MariaDB' if self.is_mariadb else 'MySQL'} {version}"

    def interrupt(self) -> None:
        if raw := self._raw:
            with suppress(pymysql.Error, OSError), ExitStack() as cleanup:
                other = cleanup.enter_context(closing(self._open(cleanup, CONNECT_SECONDS)))
                other.query(f"KILL QUERY {raw.thread_id():d}")

    def _connect(self, cleanup: ExitStack, *, writable: bool) -> Any:
        return self._open(cleanup, self.seconds + base.GRACE_SECONDS)

    def _open(self, cleanup: ExitStack, seconds: float) -> Any:
        ours: dict[str, Any] = {
            "connect_timeout": CONNECT_SECONDS,
            "read_timeout": seconds,
            "charset": "utf8mb4",
            "local_infile": False,
            "autocommit": False,
            "conv": {**conversions, FIELD_TYPE.TIME: str},  # a `timedelta` would respell -01:00:00 and 100:00:00
        }
        if not isinstance(endpoint := self._location, Endpoint):
            given = self.url.get_dialect()().create_connect_args(self.url)[1]
            return pymysql.connect(**{**given, **ours, "client_flag": given.get("client_flag", 0) | CLIENT.FOUND_ROWS})
        verifies = endpoint.parameters.keys() & {"ssl_verify_identity", "ssl_verify_cert"}
        raw = pymysql.connect(
            host=endpoint.host,
            port=endpoint.port,
            user=endpoint.user,
            password=endpoint.password.encode(),
            database=endpoint.database or None,
            ssl=ssl.create_default_context() if verifies else None,
            client_flag=CLIENT.FOUND_ROWS,
            defer_connect=True,
            **ours,
        )
        checked = _socket_to(endpoint)
        cleanup.enter_context(base.cut_after(seconds, checked.fileno()))
        raw.connect(checked)
        return raw

    def _begin(self, *, writable: bool) -> None:
        milliseconds = int(self.seconds * 1000) + 1
        limit = f"max_execution_time = {milliseconds}"
        if self.is_mariadb:
            limit = f"max_statement_time = {milliseconds / 1000}"
        with self._raw.cursor() as cursor:
            cursor.execute("SELECT @@sql_mode")
            kept = [mode for mode in cursor.fetchone()[0].split(",") if mode not in _QUOTING_MODES]
            cursor.execute(f"SET SESSION sql_mode = %s, SESSION {limit}", [",".join(kept)])
            if not writable:
                cursor.execute("SET SESSION TRANSACTION READ ONLY")  # a statement that commits starts another such
            cursor.execute("START TRANSACTION" if writable else "START TRANSACTION READ ONLY")

    def _require_transactions(self, write: Write) -> None:
        """Refuse a table on which a rollback would undo nothing. A view has no engine, and can hide such a table."""
        schema, _, name = write.table.rpartition(".")
        if not (engines := self.select(_ENGINE, [schema or None, name])):
            raise QueryFailed(f'the database has no table "{write.table}" that its user may see')
        for engine, transactions in engines:
            if transactions != "YES":
                what = f"uses the engine {engine}" if engine else "is a view"
                raise QueryFailed(f'"{write.table}" {what}, so a write to it may not roll back; use an InnoDB table')

    def _has_rolled_back(self, error: pymysql.Error) -> bool:
        return error.args[:1] == (ER.LOCK_DEADLOCK,)  # as a cluster reports a conflict

    def _is_lost(self) -> bool:
        return not self._raw.open


def _socket_to(endpoint: Endpoint) -> socket.socket:
    """Connect to the first of the checked addresses that answers."""
    *earlier, last = endpoint.addresses
    for address in earlier:
        with suppress(OSError):
            return socket.create_connection((address, endpoint.port), CONNECT_SECONDS)
    return socket.create_connection((last, endpoint.port), CONNECT_SECONDS)
