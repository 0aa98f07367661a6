"""Driving one execution in the process that started it, which need not be a worker.

The lease is an ordinary one, so if this process stops, a worker takes the execution over.
"""

import atexit
import threading
from concurrent.futures import Future, wait
from functools import cache
from uuid import UUID

from flows.engine import driver, leases, runner
from flows.engine.runner import Turns, Wakeup
from flows.engine.scheduler import GRACE
from flows.models import Execution
from flows.status import AT_REST
from qadra.core import eventloop, fairness, metrics, periodic

POLL_SECONDS = 0.2
"""How often to look at an execution that another process has taken."""

_unfinished: set[Future[None]] = set()
_exiting = threading.Event()


def drive(execution_id: UUID) -> Future[None]:
    """Drive an execution in the background. The future is done once the execution has ended or paused."""
    _hand_over_at_exit()
    _unfinished.add(at_rest := runner.start(_until_at_rest(execution_id), fairness.current.get()))
    at_rest.add_done_callback(_unfinished.discard)
    return at_rest


def _until_at_rest(execution_id: UUID) -> Turns[None]:
    unfinished = Execution.objects.filter(pk=execution_id).exclude(status__in=AT_REST)
    pause, is_unfinished = 0.0, True  # a driver that only gave up its slice goes on at once
    while is_unfinished and not _exiting.is_set():
        yield from runner.sleep(Wakeup(), pause)
        yield from _advance(execution_id)
        with periodic.surviving("a driver"):
            is_unfinished = unfinished.exists()
            metrics.flush()  # which only a worker does by itself
        pause = min(pause + POLL_SECONDS / 4, POLL_SECONDS)


def _advance(execution_id: UUID) -> Turns[None]:
    stopped, driving = Wakeup(), None
    with periodic.surviving("a driver"):
        for lease, head in leases.claim([execution_id]):
            driving = runner.start(driver.drive(lease, head), lease.share)
    if driving:
        driving.add_done_callback(lambda _: stopped.set())
        yield from runner.sleep(stopped)


@cache
def _hand_over_at_exit() -> None:
    eventloop.loop()  # whose exit handler interrupts every call, and so must run after this one
    atexit.register(_hand_over)


def _hand_over() -> None:
    _exiting.set()
    leases.hand_over()
    wait(list(_unfinished), GRACE + 1)
    runner.end_idle_threads()
