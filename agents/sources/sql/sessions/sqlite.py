"""Sessions on a SQLite file, and on the demo database."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from agents.sources.sql.sessions.base import Session
from agents.sources.sql.write_guard import Write

MAX_VALUE_BYTES = 16_000_000
MAX_DEMO_BYTES = 512_000_000
"""What all the values that one query of the demo holds at once may come to."""
WATCH_SECONDS = 0.05

_MAKING_VALUES = ("Function", "PureFunc", "Agg", "Concat", "Column", "VColumn", "Copy", "SCopy", "MakeRecord")


class SQLite(Session):
    dialect, driver, driver_error, placeholder = "sqlite", "sqlite", sqlite3.Error, "?"

    @contextmanager
    def open(self, *, writable: bool = False) -> Iterator[None]:
        self._watching = ExitStack()
        with super().open(writable=writable), self._watching:
            yield

    @contextmanager
    def query(self, statement: str, values: list[Any]) -> Iterator[Any]:
        with closing(self._raw.execute(statement, values)) as cursor:
            yield cursor

    @contextmanager
    def write(self, write: Write, statement: str, values: list[Any], max_rows: int) -> Iterator[Any]:
        with self.query(statement, values) as cursor:
            yield cursor
            for _ in cursor:  # the statement ends, and can still fail, only with its last row
                pass

    def changed_rows(self) -> int:
        return int(self._raw.total_changes)  # with the rows of triggers and foreign keys

    def roll_back(self) -> None:
        self._watching.close()
        super().roll_back()

    def product(self) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def _connect(self, cleanup: ExitStack, *, writable: bool) -> sqlite3.Connection:
        uri = f"{Path(self.url.database or '').absolute().as_uri()}?mode={'rw' if writable else 'ro'}"
        connection = cleanup.enter_context(closing(sqlite3.connect(uri, uri=True, isolation_level=None)))
        connection.text_factory = lambda value: value.decode(errors="replace")
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")  # a file that is no database fails only when read
        return connection

    def _begin(self, *, writable: bool) -> None:
        if writable:
            self._raw.execute("PRAGMA foreign_keys = ON")
            self._raw.execute("BEGIN IMMEDIATE")
        else:
            self._raw.execute("PRAGMA query_only = ON")
        self._raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        self._raw.set_authorizer(_authorize)
        self._watching.enter_context(self._interrupting(self._raw))

    @contextmanager
    def _interrupting(self, raw: sqlite3.Connection) -> Iterator[None]:
        """Interrupt any statement once the time is up. A progress handler would take the GIL from all other threads."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(WATCH_SECONDS):
                if self.is_out_of_time():
                    raw.interrupt()

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _commit(self) -> None:
        self._watching.close()
        super()._commit()

    def _has_rolled_back(self, error: sqlite3.Error) -> bool:
        return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CONSTRAINT)


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    """Deny ATTACH (and so VACUUM INTO), which `mode=ro` allows, and any pragma that could lift `query_only`."""
    reading = ("table_info", "table_xinfo", "foreign_key_list", "data_version")
    refused = action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_PRAGMA and subject not in reading)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


class Demo(SQLite):
    """The demo database, which is built in memory for each session."""

    @contextmanager
    def query(self, statement: str, values: list[Any]) -> Iterator[Any]:
        # Any member may query it, and each of these instructions can hold a value of the largest size.
        holders = sum(row[1].startswith(_MAKING_VALUES) for row in self.select(f"EXPLAIN {statement}", values))
        self._raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(MAX_DEMO_BYTES // (holders or 1), MAX_VALUE_BYTES))
        with super().query(statement, values) as cursor:
            yield cursor

    def _connect(self, cleanup: ExitStack, *, writable: bool) -> sqlite3.Connection:
        connection = sqlite3.connect(":memory:")
        connection.executescript((Path(__file__).parents[1] / "demo.sql").read_text(encoding="utf-8"))
        return connection
