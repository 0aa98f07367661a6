"""A connection's rate. Its calls are spaced evenly, in the order in which each process's callers came."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from uuid import UUID
from weakref import WeakValueDictionary

from qadra.core import db, deadlines
from qadra.core.errors import NotFound
from qadra.core.models import Connection
from qadra.core.rates import Rate

AHEAD_SECONDS = 5
"""No later turn is reserved. So a cancel or a crash wastes none that is far off, and a new rate soon holds for all."""
POLL_SECONDS = 1

_queues: WeakValueDictionary[UUID, asyncio.Lock] = WeakValueDictionary()
_held: ContextVar[set[UUID]] = ContextVar("turns_held")


async def wait(connection: Connection) -> None:
    """Wait for a turn to call a connection, which counts against no timeout. Await it on the shared event loop.

    Only the first of a process's callers asks the database, so a thousand that wait cost no more than one.
    """
    if not connection.rate or connection._state.adding:
        return
    if connection.pk in (held := _held.get(set())):
        held.remove(connection.pk)
        return
    with deadlines.paused():
        async with _queues.setdefault(connection.pk, asyncio.Lock()):
            while (turn := await db.off_loop(_reserve)(connection)) is None:  # noqa: ASYNC110 - no event tells
                await asyncio.sleep(POLL_SECONDS * random.uniform(0.5, 1.5))  # or one process would always ask first
            await asyncio.sleep(turn - time.time())


@contextmanager
def holding(connection: Connection | None) -> Iterator[None]:
    """Let the first call within go at once, as its caller has already waited for a turn."""
    token = _held.set({connection.pk} if connection else set())
    try:
        yield
    finally:
        _held.reset(token)


def _reserve(connection: Connection) -> float | None:
    """Take the next free turn, in one statement that every process queues for. Return its time, or None if far off."""
    if not (rows := db.sql("SELECT rate, last_turn FROM connections WHERE id = %s", connection.pk)):
        raise NotFound(f'the connection "{connection}" was removed while this call waited for its turn')
    [(given, last_turn)], now = rows, time.time()
    if not (given and (rate := Rate.parse(given))):
        return now
    interval = rate.seconds / rate.count
    if last_turn > (latest := now + AHEAD_SECONDS - interval):
        return None
    statement = (
        "UPDATE connections SET last_turn = CASE WHEN last_turn + %s > %s THEN last_turn + %s ELSE %s END "
        "WHERE id = %s AND last_turn <= %s RETURNING last_turn"
    )
    with db.one_write():
        rows = db.sql(statement, interval, now, interval, now, connection.pk, latest)
    return rows[0][0] if rows else None
