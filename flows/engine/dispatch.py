"""Getting a worker to look at an execution. The database records that one must; a message only makes it sooner."""

import logging
import threading
import time
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

from flows.engine import heads, leases

log = logging.getLogger(__name__)

TASK = "flows.advance"
HEAD_START = 1.0
"""Seconds that a message has to reach a worker, before the sweep takes the execution to be due."""

embedded_worker: Callable[[UUID], None] | None = None


def due_soon() -> float:
    return time.time() + HEAD_START


def wake(execution_id: UUID) -> None:
    """Mark an execution as due, and tell a worker. Call this in the transaction that gives it something to do."""
    heads.wake(execution_id, due_soon())
    send_on_commit(execution_id)


def send_on_commit(execution_id: UUID) -> None:
    def deliver() -> None:
        if not leases.nudge(execution_id):
            send(execution_id)

    transaction.on_commit(deliver)


def nudge_on_commit(execution_id: UUID) -> None:
    transaction.on_commit(lambda: leases.nudge(execution_id))


def send(execution_id: UUID) -> None:
    if embedded_worker:
        embedded_worker(execution_id)
    elif settings.REDIS_URL:
        _outbox().put(execution_id)


@cache
def _outbox() -> SimpleQueue[UUID]:
    """Return the queue of messages to publish. A thread empties it, so that a broker that is down delays no request."""
    outbox: SimpleQueue[UUID] = SimpleQueue()
    threading.Thread(target=_publish, args=(outbox,), name="qadra-wake", daemon=True).start()
    return outbox


def _publish(outbox: SimpleQueue[UUID]) -> None:
    while True:
        execution_id = outbox.get()
        try:
            import_string(settings.QADRA_CELERY_APP).send_task(TASK, args=[str(execution_id)], ignore_result=True)
        except Exception as error:
            log.warning("cannot reach Redis, so the sweep will find waiting executions: %s", error)
            while not outbox.empty():
                outbox.get()
