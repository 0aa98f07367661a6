"""Getting a worker to look at an execution. The database records that one must; a message only makes it sooner."""

import logging
import math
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
IDS_PER_MESSAGE = 16
MESSAGES_TO_SPREAD = 16
GATHERING_SECONDS, BUSY_GATHERING_SECONDS = 0.015, 0.05
"""The pause after a message with one id, or with more, in which others gather. A message is dear to both ends."""

# How to hand an execution to this process's worker, if it has one.
embedded_worker: Callable[[UUID], None] | None = None
celery_worker: Callable[[UUID], None] | None = None


def wake(execution_id: UUID) -> None:
    """Mark an execution as due, and tell a worker. Call this in the transaction that gives it something to do."""
    heads.wake(execution_id)
    send_on_commit(execution_id)


def send_on_commit(execution_id: UUID) -> None:
    transaction.on_commit(lambda: nudge_or_send(execution_id))


def nudge_or_send(execution_id: UUID) -> None:
    if not leases.nudge(execution_id):
        send(execution_id)


def nudge_on_commit(execution_id: UUID) -> None:
    transaction.on_commit(lambda: leases.nudge(execution_id))


def send(execution_id: UUID, *, is_brief: bool = False) -> None:
    """Tell a worker. Work that `is_brief` would take longer to hand over than to do, so a worker keeps it."""
    if worker := embedded_worker or (celery_worker if is_brief else None):
        worker(execution_id)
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
        ids = [str(outbox.get()), *(str(outbox.get()) for _ in range(outbox.qsize()))]
        try:
            for some in _as_messages(ids):
                import_string(settings.QADRA_CELERY_APP).send_task(TASK, args=some, ignore_result=True)
        except Exception as error:
            log.warning("cannot reach Redis, so the sweep will find waiting executions: %s", error)
            while not outbox.empty():
                outbox.get()
        time.sleep(BUSY_GATHERING_SECONDS if ids[1:] else GATHERING_SECONDS)


def _as_messages(ids: list[str]) -> list[list[str]]:
    """Deal ids into messages, each of which reaches one worker.

    A Map's children start together, and in one message they would all run in one worker. So a worker spreads its ids.
    """
    count = math.ceil(len(ids) / IDS_PER_MESSAGE)
    if celery_worker:
        count = max(count, min(len(ids), MESSAGES_TO_SPREAD))
    return [ids[first::count] for first in range(count)]
