"""Driving one execution in the process that started it, which need not be a worker.

The lease is an ordinary one, so if this process stops, a worker takes the execution over.
"""

import atexit
import threading
import time
from concurrent.futures import Future
from functools import cache
from uuid import UUID

from django.db import connection

from flows.engine import leases
from flows.engine.driver import advance
from flows.engine.scheduler import GRACE
from flows.models import Execution
from flows.status import AT_REST
from qadra.core import eventloop, metrics, periodic

POLL_SECONDS = 0.2
"""How often to look at an execution that another process has taken."""

_threads: set[threading.Thread] = set()
_exiting = threading.Event()


def drive(execution_id: UUID) -> Future[None]:
    """Drive an execution on a thread of its own. The future is done once the execution has ended or paused."""
    _hand_over_at_exit()
    at_rest: Future[None] = Future()
    thread = threading.Thread(target=_until_at_rest, args=(execution_id, at_rest), name="qadra-driver", daemon=True)
    _threads.add(thread)
    thread.start()
    return at_rest


def _until_at_rest(execution_id: UUID, at_rest: Future[None]) -> None:
    unfinished = Execution.objects.filter(pk=execution_id).exclude(status__in=AT_REST)
    pause, is_unfinished = 0.0, True  # a driver that only gave up its slice goes on at once
    while is_unfinished and not _exiting.wait(pause):
        advance(execution_id)
        with periodic.surviving("a driver"):
            is_unfinished = unfinished.exists()
            metrics.flush()  # which only a worker does by itself
        pause = min(pause + POLL_SECONDS / 4, POLL_SECONDS)
    connection.close()
    _threads.discard(threading.current_thread())
    at_rest.set_result(None)


@cache
def _hand_over_at_exit() -> None:
    eventloop.loop()  # whose exit handler interrupts every call, and so must run after this one
    atexit.register(_hand_over)


def _hand_over() -> None:
    _exiting.set()
    leases.hand_over()
    deadline = time.monotonic() + GRACE + 1
    for thread in list(_threads):
        thread.join(max(deadline - time.monotonic(), 0))
