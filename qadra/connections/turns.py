"""A connection's rate. Its calls are spaced evenly, in the order in which each process's callers came."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from uuid import UUID
from weakref import WeakValueDictionary

from qadra.core import db, deadlines
from qadra.core.models import Connection
from qadra.core.rates import Rate

_queues: WeakValueDictionary[UUID, asyncio.Lock] = WeakValueDictionary()
_held: ContextVar[set[UUID]] = ContextVar("turns_held")


async def wait(connection: Connection) -> None:
    """Wait for a turn to call a connection, which counts against no timeout. Await it on the shared event loop.

    A process reserves one turn at a time, so a thousand waiting steps that are cancelled waste one turn between them.
    """
    if not (connection.rate and (rate := Rate.parse(connection.rate))):
        return
    if connection.pk in (held := _held.get(set())):
        held.remove(connection.pk)
        return
    with deadlines.paused():
        async with _queues.setdefault(connection.pk, asyncio.Lock()):
            turn = await db.off_loop(_reserve)(connection.pk, rate.seconds / rate.count)
            await asyncio.sleep(turn - time.time())


@contextmanager
def holding(connection: Connection | None) -> Iterator[None]:
    """Let the first call within go at once, as its caller has already waited for a turn."""
    token = _held.set({connection.pk} if connection else set())
    try:
        yield
    finally:
        _held.reset(token)


def _reserve(connection_id: UUID, interval: float) -> float:
    """Take the next free turn, in one statement that every process queues for, and return its time."""
    now = time.time()
    statement = (
        "UPDATE connections SET last_turn = CASE WHEN last_turn + %s > %s THEN last_turn + %s ELSE %s END "
        "WHERE id = %s RETURNING last_turn"
    )
    with db.one_write():
        rows = db.sql(statement, interval, now, interval, now, connection_id)
    return rows[0][0] if rows else now
