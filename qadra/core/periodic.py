"""Periodic tasks. Every worker runs every task, so a task claims the rows that it works on, by a conditional UPDATE."""

import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from django.db import Error, connection

from qadra.core import db

log = logging.getLogger(__name__)

stopping = threading.Event()
"""Set when the worker is stopping. A long task checks this between its pieces of work."""


@dataclass(frozen=True)
class _Task:
    work: Callable[[], object]
    every: float
    threads: int
    wakeup: threading.Event = field(default_factory=threading.Event)


_tasks: dict[Callable[[], object], _Task] = {}


def add(work: Callable[[], object], *, every: float, threads: int = 1) -> None:
    """Register a task, from an app's `ready`.

    It runs as a worker starts, and again `every` seconds after it ends, or at once if it returned a true value.
    """
    _tasks[work] = _Task(work, every, threads)


def run_soon(work: Callable[[], object]) -> None:
    """Run a registered task now instead of at its next turn, if this process is a worker."""
    _tasks[work].wakeup.set()


@contextmanager
def running() -> Iterator[None]:
    stopping.clear()
    tasks = [task for task in _tasks.values() for _ in range(task.threads)]
    threads = [threading.Thread(target=_repeat, args=(task,), daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for task, thread in zip(tasks, threads, strict=True):
            task.wakeup.set()
            thread.join(timeout=10)


@contextmanager
def surviving(name: str) -> Iterator[None]:
    """Wrap one turn of a thread that must last. An error is logged under `name`, and goes no further."""
    try:
        yield
        db.release()
        return
    except Error as error:
        log.warning("%s cannot use the database: %s", name, error)
    except Exception:
        log.exception("%s failed, and will try again", name)
    with suppress(Error):
        connection.close()


def _repeat(task: _Task) -> None:
    name = type(task.work.__self__).__name__ if inspect.ismethod(task.work) else task.work.__qualname__
    while not stopping.is_set():
        has_more = False
        with surviving(name):
            has_more = bool(task.work())
        if not has_more:
            task.wakeup.wait(task.every)
        if not stopping.is_set():
            task.wakeup.clear()
    connection.close()
