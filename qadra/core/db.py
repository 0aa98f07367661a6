"""What differs between SQLite and PostgreSQL, and the preparing of either for use."""

import json
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from qadra.core import jsonvalues
from qadra.core.errors import QadraError

P = ParamSpec("P")
T = TypeVar("T")

_sqlite_writer = threading.Lock()
_MIGRATION_LOCK = int.from_bytes(b"qadra")


class JSONText(models.JSONField):
    """JSON kept as text. JSONB would reorder keys and respell numbers, so a restart could change a result."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def db_check(self, connection: Any) -> None:
        return None

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return jsonvalues.dumps(value)

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else json.loads(value)


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that will write.

    SQLite's writers poll for its one lock, so busy threads would starve the rest. Here they queue instead.
    """
    queue = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _sqlite_writer if queue else nullcontext(), transaction.atomic():
        yield


def one_write() -> AbstractContextManager[None]:
    """Around a single statement that writes. It needs no transaction, only its turn on SQLite."""
    return writing() if connection.vendor == "sqlite" else nullcontext()


def release() -> None:
    """Hand this thread's connection back to the pool, before waiting. SQLite has no pool to hand it to."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()


def execute_prepared(statement: str, parameters: Sequence[Any]) -> int:
    """Run a statement whose parameters PostgreSQL binds, so that it keeps the plan. Returns the row count."""
    import psycopg

    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(statement.encode(), parameters).rowcount


def off_loop(function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    """Make a function that uses the database callable from an event loop, holding no connection afterwards."""

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        finally:
            release()

    return sync_to_async(call, thread_sensitive=False)


def prepare(*, upgrade: bool) -> None:
    """Bring the tables up to date. A shared database that is in use is changed only if `upgrade` says so."""
    if connection.vendor == "postgresql":
        _check_reachable()
    executor = MigrationExecutor(connections[DEFAULT_DB_ALIAS])
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    with _migration_lock():
        executor = MigrationExecutor(connections[DEFAULT_DB_ALIAS])
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if executor.loader.applied_migrations and connection.vendor == "postgresql" and not upgrade:
            raise QadraError("the database is from an earlier release; run `qadra migrate`")
        call_command("migrate", verbosity=0, skip_checks=True)


def _check_reachable() -> None:
    """The pool would retry a wrong password for half a minute, and then report only a timeout."""
    import psycopg

    with connection.wrap_database_errors:
        psycopg.connect(**connection.get_connection_params()).close()


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.QADRA_HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
