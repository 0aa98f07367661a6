"""Django's PostgreSQL backend, made to work both directly and through a pooler such as PgBouncer.

A pooler may give each transaction another session on the server. So a connection that finds one keeps nothing in its
session: no setting, prepared statement or cursor.
"""

import time
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from django.conf import settings
from django.db.backends.postgresql import base
from psycopg import Connection, OperationalError
from psycopg_pool import ConnectionPool, PoolTimeout

PREPARE_THRESHOLD = 5
WAIT_SECONDS, DOWN_WAIT_SECONDS, BUSY_SECONDS = 0.5, 0.05, 30
FRESH_SECONDS = 0.25
"""A connection that worked this recently leaves the pool unchecked, which saves a round trip on most queries."""

# A prepared statement keeps its plan. One that was made while a table was small would go on reading all of it.
_BY_KEY = (
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; "
    "SET plan_cache_mode = force_generic_plan"
)

_through_pooler: WeakSet[Connection] = WeakSet()
_returned_at: WeakKeyDictionary[Connection, float] = WeakKeyDictionary()


class _Watched(Connection):
    """Keeps how the pool's last attempt to connect went, which the pool tells nobody."""

    failure = ""
    worked_at = 0.0
    """When a sound connection was last given back. A server may refuse new ones only for having too many."""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Any:
        try:
            connection = super().connect(*args, **kwargs)
        except OperationalError as error:
            cls.failure = str(error)
            raise
        cls.failure = ""
        return connection


class DatabaseWrapper(base.DatabaseWrapper):
    @property
    def pool(self) -> Any:
        if pool := super().pool:  # Django gives the pool its own check, and takes no other
            pool._check, pool.connection_class = _check_unless_fresh, _Watched
        return pool

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Wait for a connection while the pool is only busy. Give up at once while the server cannot be reached."""
        began = time.monotonic()
        while True:
            if self.pool:
                self.pool.timeout = DOWN_WAIT_SECONDS if _Watched.failure else WAIT_SECONDS
            try:
                return super().get_new_connection(conn_params)
            except PoolTimeout:
                if _Watched.failure and time.monotonic() - _Watched.worked_at > WAIT_SECONDS:
                    raise OperationalError(_Watched.failure) from None
                if time.monotonic() - began > BUSY_SECONDS:
                    raise PoolTimeout(f"no connection was free for {BUSY_SECONDS} s") from None

    def _close(self) -> None:
        if self.connection is not None:
            _returned_at[self.connection] = time.monotonic()
            if not self.connection.closed:
                _Watched.worked_at = time.monotonic()
        super()._close()  # type: ignore[misc]

    def reserve_connection(self) -> Connection:
        """Connect outside the pool, for statements that find their rows by key."""
        connection = Connection.connect(**self.get_connection_params(), autocommit=True)
        self._configure_connection(connection)
        if connection not in _through_pooler:
            connection.execute(_BY_KEY)
        return connection

    def chunked_cursor(self) -> Any:
        self.ensure_connection()
        return self.cursor() if self.connection in _through_pooler else super().chunked_cursor()

    def _configure_connection(self, connection: Connection) -> bool:
        super()._configure_connection(connection)  # type: ignore[misc]
        [(server_pid, timeout_source)] = connection.execute(
            "SELECT pg_backend_pid(), source FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout'"
        )
        # A pooler makes up the process id that it greets a client with, since no one process will serve that client.
        if server_pid != connection.info.backend_pid:
            _through_pooler.add(connection)
            return True
        if timeout_source != "client":  # which is the `options` of DATABASE_URL
            connection.execute(f"SET {_idle_timeout()}")
        if "prepare_threshold" not in self.settings_dict["OPTIONS"]:
            connection.prepare_threshold = PREPARE_THRESHOLD
        return True

    def _set_autocommit(self, autocommit: bool) -> None:
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if not autocommit and self.connection in _through_pooler:
            with self.wrap_database_errors:
                self.connection.execute(f"SET LOCAL {_idle_timeout()}")


def _check_unless_fresh(connection: Connection) -> None:
    if time.monotonic() - _returned_at.get(connection, 0) > FRESH_SECONDS:
        try:
            ConnectionPool.check_connection(connection)
        except OperationalError:
            connection._pool.check()  # type: ignore[union-attr]  # or each broken one would cost a longer pause
            raise


def _idle_timeout() -> str:
    """Return the setting that stops a frozen process from keeping its row locks for longer than its leases."""
    return f"idle_in_transaction_session_timeout = {int(max(settings.QADRA_LEASE_SECONDS, 5) * 1000)}"
