"""Database helpers that hide how SQLite and PostgreSQL differ, and that migrate either before use."""

import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import datetime
from functools import cache, lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar
from uuid import UUID

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models.functions import Cast, Concat, StrIndex, Substr
from django.db.models.lookups import GreaterThan
from filelock import FileLock

from qadra.core import columns, jsonvalues, write_lock
from qadra.core.errors import NotFound, QadraError

if TYPE_CHECKING:
    import psycopg

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=models.Model)

UNFLUSHED = "set_config('synchronous_commit', 'off', true)"
"""A statement that returns this commits without waiting for PostgreSQL's disk. A later commit flushes it."""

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


def lists(column: str, name: str) -> models.Q:
    """Return a filter for the rows whose `JSONText` list of strings has this name.

    With a comma in place of the opening bracket, every item starts with one. `contains` would ignore case on SQLite.
    """
    text = models.TextField()
    items = Concat(models.Value(","), Substr(Cast(column, text), 2), output_field=text)
    return models.Q(GreaterThan(StrIndex(items, models.Value(f",{jsonvalues.dumps(name)}")), 0))


@contextmanager
def writing(*, is_urgent: bool = False, is_batch: bool = False) -> Iterator[None]:
    """Open a transaction that will write. On SQLite it waits its turn, which comes next if it `is_urgent`.

    Set `is_batch` for each transaction of a long job. On SQLite it is followed by a pause as long as itself, in which
    writers that are not in this process's queue find the lock free.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        with transaction.atomic():
            yield
        return
    with write_lock.held(is_urgent=is_urgent), transaction.atomic():
        began = time.monotonic()
        yield
    if is_batch:
        time.sleep(time.monotonic() - began)


def one_write(*, is_urgent: bool = False) -> AbstractContextManager[None]:
    """Wrap a single statement that writes. It needs no transaction, but must wait its turn on SQLite."""
    return writing(is_urgent=is_urgent) if connection.vendor == "sqlite" else nullcontext()


def release() -> None:
    """Hand this thread's connection back to the pool, before waiting. SQLite has no pool to hand it to."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()


def sql(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    """Run raw SQL and return its rows, for hot paths. PostgreSQL binds the parameters, so it keeps the plan."""
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor == "sqlite":
        with database.cursor() as cursor:
            cursor.execute(statement, [_for_sqlite(value) for value in parameters])
            return cursor.fetchall()
    if database.connection is None:
        database.ensure_connection()
    with database.wrap_database_errors:
        return execute(database.connection, statement, parameters)


def execute(postgresql: "psycopg.Connection", statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    result = _raw_cursor()(postgresql).execute(_numbered(statement), parameters)
    return result.fetchall() if result.rownumber is not None else []


def among(ids: Iterable[UUID]) -> tuple[str, str]:
    """Return the SQL that follows a column to say that it is one of these ids, and the one parameter that it takes."""
    if connection.vendor == "sqlite":
        return "IN (SELECT value FROM json_each(%s))", json.dumps([each.hex for each in ids])
    return "= ANY(%s::uuid[])", f"{{{','.join(each.hex for each in ids)}}}"


def as_uuid(value: UUID | str | None) -> Any:
    """Return a value that `sql` read from a column of UUIDs, which SQLite keeps as text."""
    return UUID(value) if isinstance(value, str) else value


@cache
def _raw_cursor() -> "type[psycopg.RawCursor[Any]]":
    from psycopg import RawCursor

    return RawCursor


@lru_cache(maxsize=512)
def _numbered(statement: str) -> bytes:
    """Return a statement with PostgreSQL's own placeholders. psycopg would do this anew each time, past 50 of them."""
    return (statement % tuple(f"${number + 1}" for number in range(statement.replace("%%", "").count("%s")))).encode()


def _for_sqlite(value: Any) -> Any:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return value.hex if isinstance(value, UUID) else value


def update(model: type[models.Model], key: Any, *, returning: str = "", **values: Any) -> Any:
    """Update one row as `filter(pk=key).update(…)` would, but through `sql`. Return its column `returning`, if any."""
    meta: Any = model._meta
    changes = ", ".join(f'"{meta.get_field(name).column}" = %s' for name in values)
    ending = returning and f' RETURNING "{returning}"'
    statement = f'UPDATE {meta.db_table} SET {changes} WHERE "{meta.pk.column}" = %s{ending}'
    rows = sql(statement, *stored(model, values).values(), key)
    return rows[0][0] if rows else None


def stored(model: type[models.Model], values: dict[str, Any]) -> dict[str, Any]:
    """Return the values of a model's fields as parameters for `sql`."""
    as_text = {name for name in values if isinstance(model._meta.get_field(name), JSONText)}
    return values | {name: jsonvalues.encoded(values[name]).decode() for name in as_text if values[name] is not None}


def fetch(model: type[M], key: Any) -> M | None:
    """Return one row as `filter(pk=key).first()` would, but without compiling a query."""
    meta: Any = model._meta
    return first(model, **{meta.pk.name: key})


def first(model: type[M], **values: Any) -> M | None:
    """Return the row whose fields have these values, which must be unique together, without compiling a query."""
    meta: Any = model._meta
    database, fields = connections[DEFAULT_DB_ALIAS], [meta.get_field(name) for name in values]
    conditions = " AND ".join(f'"{field.column}" = %s' for field in fields)
    wanted = [field.get_db_prep_value(value, database) for field, value in zip(fields, values.values(), strict=True)]
    table = columns.of(model)
    rows = sql(f"SELECT {table.names} FROM {meta.db_table} WHERE {conditions}", *wanted)
    return table.instance(rows[0]) if rows else None


def insert(row: models.Model, *, is_flushed: bool = True) -> None:
    """Insert a row that has its key, as `save` would but through `sql`, and with no signals.

    Unset `is_flushed` only outside a transaction, and only if another commit follows before anyone relies on the row.
    """
    table = columns.of(type(row))
    ending = "" if is_flushed or connection.vendor == "sqlite" else f" RETURNING {UNFLUSHED}"
    sql(f"INSERT INTO {row._meta.db_table} ({table.names}) VALUES ({table.placeholders}){ending}", *table.values(row))


def one(rows: models.QuerySet[M], noun: str) -> M:
    """Return the first of these rows, or raise `NotFound` with "there is no such NOUN"."""
    if (row := rows.first()) is None:
        raise NotFound(f"there is no such {noun}")
    return row


def still_among(rows: models.QuerySet[M], keys: Iterable[Any]) -> models.QuerySet[M]:
    """Return the rows with these keys that are among `rows` when the query runs."""
    # As a subquery, the conditions cannot lead SQLite to scan their index in place of finding rows by key.
    return rows.model._default_manager.filter(models.Exists(rows.filter(pk=models.OuterRef("pk"))), pk__in=keys)


def delete_unlocked(rows: models.QuerySet[Any]) -> int:
    """Delete those of a few rows that nobody has locked, as one batch of a long job, and return how many went."""
    with writing(is_batch=True):
        # Another worker may be deleting them too, and a member may be changing one so that it no longer qualifies.
        locked = list(rows.select_for_update(skip_locked=True).values_list("pk", flat=True))
        gone = list(rows.filter(pk__in=locked).values_list("pk", flat=True))
        rows.model._default_manager.filter(pk__in=gone).only("pk").delete()
    return len(gone)


def delete_batch(rows: models.QuerySet[Any], size: int = 500) -> bool:
    """Delete some of these rows, in a short transaction that checks them again. Returns whether there were any."""
    if batch := list(rows.values_list("pk", flat=True)[:size]):
        with writing(is_batch=True):
            rows.filter(pk__in=batch).delete()
    return bool(batch)


def off_loop(function: Callable[P, T], *, threads: ThreadPoolExecutor | None = None) -> Callable[P, Awaitable[T]]:
    """Make a function that uses the database callable from an event loop, holding no connection afterwards."""

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        finally:
            release()

    return sync_to_async(call, thread_sensitive=False, executor=threads)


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


@contextmanager
def _own_connection() -> Iterator["psycopg.Connection"]:
    """Connect to PostgreSQL outside this process's pool."""
    import psycopg

    with connection.wrap_database_errors, closing(psycopg.connect(**connection.get_connection_params())) as own:
        yield own


def _check_reachable() -> None:
    """Connect once. The pool would retry a wrong password for half a minute, then report only a timeout."""
    with _own_connection():
        pass


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.QADRA_HOME / "migrate.lock"):
            yield
        return
    # The lock is a transaction's, because a pooler would hand a session's on to its other clients. A process that
    # waits for it keeps no transaction open, or those that wait could take all of the pooler's connections.
    with _own_connection() as own:
        for attempt in count():
            if own.execute("SELECT pg_try_advisory_xact_lock(%s)", [_MIGRATION_LOCK]).fetchall()[0][0]:
                break
            own.rollback()
            if not attempt:
                log.warning("another process is migrating the database, so this one waits")
            time.sleep(0.2)
        own.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        own.rollback()
