"""Read-only sessions. Each stops a write by itself, whatever the guard lets through, and is never used twice."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError

from agents.sources.sql.errors import DatabaseUnreachable, QueryFailed, QueryTimedOut

MAX_VALUE_BYTES = 16_000_000
CONNECT_SECONDS = 10


class Session:
    dialect: ClassVar[str]
    driver: ClassVar[str]
    placeholder: ClassVar[str] = "%s"

    def __init__(self, name: str, url: str, seconds: float) -> None:
        self.name, self.url, self.seconds = name, make_url(url).set(drivername=self.driver), seconds
        self.deadline = time.monotonic() + seconds
        self._raw: Any = None

    @contextmanager
    def open(self) -> Iterator[Connection]:
        """Open a read-only connection. Nothing done on it is ever committed."""
        engine = create_engine(self.url, poolclass=NullPool, **self._options())
        try:
            connection = engine.connect()
        except DBAPIError as error:
            raise DatabaseUnreachable(f'cannot connect to the database "{self.name}": {self._cause(error)}') from None
        self.deadline = time.monotonic() + self.seconds
        try:
            self._raw = connection.connection.dbapi_connection
            self._restrict()
            yield connection
        except (DBAPIError, OverflowError, engine.dialect.loaded_dbapi.Error) as error:
            self.require_time()
            raise QueryFailed(f"the database answered: {self._cause(error)}") from None
        finally:
            self._raw = None
            connection.invalidate()

    @contextmanager
    def query(self, statement: str, values: list[Any]) -> Iterator[Any]:
        """Run a single statement. Its cursor fetches rows only as they are asked for."""
        with closing(self._raw.execute(statement, values)) as cursor:
            yield cursor

    def interrupt(self) -> None:
        """Stop the running query. This is called from another thread."""
        self.deadline = 0

    def require_time(self) -> None:
        if time.monotonic() >= self.deadline:
            raise QueryTimedOut(f"the query was stopped after {self.seconds:g} s") from None

    def _options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restrict(self) -> None:
        raise NotImplementedError

    def _cause(self, error: Exception) -> str:
        cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
        # PostgreSQL quotes the line, with the cursor's declaration in it.
        lines = [line.strip() for line in str(cause.args[-1] if cause.args else cause).splitlines()]
        return " ".join(line for line in lines if not line.startswith(("LINE ", "^")))[:1000]


class SQLite(Session):
    dialect, driver, placeholder = "sqlite", "sqlite", "?"

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(f"{Path(self.url.database or '').absolute().as_uri()}?mode=ro", uri=True)
        connection.text_factory = lambda value: value.decode(errors="replace")
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")  # a file that is no database fails only when read
        return connection

    def _options(self) -> dict[str, Any]:
        return {"creator": self._connect}

    def _restrict(self) -> None:
        self._raw.execute("PRAGMA query_only = ON")
        self._raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        self._raw.set_authorizer(_authorize)
        self._raw.set_progress_handler(lambda: time.monotonic() >= self.deadline, 1_000)


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    """Deny ATTACH (and so VACUUM INTO), which `mode=ro` allows, and any pragma that could lift `query_only`."""
    reading = ("table_info", "table_xinfo", "foreign_key_list", "data_version")
    refused = action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_PRAGMA and subject not in reading)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


class Demo(SQLite):
    """The demo database, which is built in memory for each session."""

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(":memory:")
        connection.executescript(Path(__file__).with_name("demo.sql").read_text(encoding="utf-8"))
        return connection


class Postgres(Session):
    dialect, driver = "postgres", "postgresql+psycopg"

    def _options(self) -> dict[str, Any]:
        return {"connect_args": {"connect_timeout": CONNECT_SECONDS}, "use_native_hstore": False}

    def _restrict(self) -> None:
        # Local to the transaction, so that a pooler hands none of it on. The guard reads strings the standard way.
        self._raw.read_only = True
        self._raw.execute(
            "SELECT set_config('statement_timeout', %s, true), set_config('standard_conforming_strings', 'on', true)",
            [str(int(self.seconds * 1000) + 1)],
        )

    @contextmanager
    def query(self, statement: str, values: list[Any]) -> Iterator[Any]:
        # DECLARE takes one query and nothing else, so no COMMIT can end the read-only transaction.
        with self._raw.cursor("qadra") as cursor:
            yield cursor.execute(statement, values)

    def interrupt(self) -> None:
        super().interrupt()
        if raw := self._raw:
            with suppress(raw.Error):
                raw.cancel_safe(timeout=CONNECT_SECONDS)


class MySQL(Session):
    dialect, driver = "mysql", "mysql+pymysql"

    def _options(self) -> dict[str, Any]:
        timeouts = {"connect_timeout": CONNECT_SECONDS, "read_timeout": self.seconds + CONNECT_SECONDS}
        return {"connect_args": {**timeouts, "charset": "utf8mb4", "local_infile": False}}

    def _restrict(self) -> None:
        is_mariadb = "mariadb" in self._raw.get_server_info().lower()
        milliseconds = int(self.seconds * 1000) + 1
        limit = f"max_statement_time = {milliseconds / 1000}" if is_mariadb else f"max_execution_time = {milliseconds}"
        with self._raw.cursor() as cursor:
            cursor.execute("SELECT @@sql_mode")
            kept = [mode for mode in cursor.fetchone()[0].split(",") if mode not in _QUOTING_MODES]
            cursor.execute(f"SET SESSION sql_mode = %s, SESSION {limit}", [",".join(kept)])
            cursor.execute("SET SESSION TRANSACTION READ ONLY")  # a statement that commits starts another such
            cursor.execute("START TRANSACTION READ ONLY")

    @contextmanager
    def query(self, statement: str, values: list[Any]) -> Iterator[Any]:
        from pymysql.cursors import SSCursor

        cursor = self._raw.cursor(SSCursor)
        text = cursor.mogrify(statement, values)
        # Read-only still allows INTO OUTFILE and `SET STATEMENT … FOR DROP`. Neither parses as a subquery.
        cursor.execute("PREPARE only_a_query FROM %s", [f"SELECT EXISTS ({text}\n)"])
        try:
            cursor.execute(text)
            yield cursor
        finally:
            if cursor.description and cursor.fetchone() is not None:
                self._kill()  # or closing would read every row that is left
            with suppress(self._raw.Error):
                cursor.close()

    def interrupt(self) -> None:
        super().interrupt()
        self._kill()

    def _kill(self) -> None:
        if raw := self._raw:
            engine = create_engine(self.url, poolclass=NullPool, **self._options())
            with suppress(DBAPIError), engine.connect() as other:
                other.exec_driver_sql(f"KILL QUERY {raw.thread_id():d}")


# The server must cut the text into strings and names as the guard did.
_QUOTING_MODES = ("NO_BACKSLASH_ESCAPES", "ANSI_QUOTES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL")

_SESSION_CLASSES = {"sqlite": SQLite, "postgres": Postgres, "postgresql": Postgres, "mysql": MySQL, "mariadb": MySQL}


def session_for(name: str, url: str | None, seconds: float) -> Session:
    """Return an unopened session on the database at this URL, or on the demo database if there is no URL."""
    if url is None:
        return Demo(name, "sqlite://", seconds)
    return _SESSION_CLASSES[make_url(url).get_backend_name()](name, url, seconds)
