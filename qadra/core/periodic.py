"""Periodic work. Every worker runs every chore, so a chore claims what it works on, by a conditional UPDATE."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db import Error, connection

from qadra.core import db

log = logging.getLogger(__name__)

stopping = threading.Event()
"""A long chore looks at this between its pieces of work."""


@dataclass(frozen=True)
class _Chore:
    work: Callable[[], object]
    every: float
    bell: threading.Event = field(default_factory=threading.Event)


_chores: dict[Callable[[], object], _Chore] = {}


def add(work: Callable[[], object], *, every: float) -> None:
    """For an app's `ready`. `work` runs as a worker starts, then `every` seconds after it ends, at once if truthy."""
    _chores[work] = _Chore(work, every)


def hurry(work: Callable[[], object]) -> None:
    """If this process is a worker, do not wait for the chore's next turn."""
    _chores[work].bell.set()


@contextmanager
def running() -> Iterator[None]:
    stopping.clear()
    threads = [threading.Thread(target=_repeat, args=(chore,), daemon=True) for chore in _chores.values()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for chore, thread in zip(_chores.values(), threads, strict=False):
            chore.bell.set()
            thread.join(timeout=10)


def _repeat(chore: _Chore) -> None:
    while not stopping.is_set():
        has_more = False
        try:
            has_more = bool(chore.work())
            db.release()
        except Error as error:
            log.warning("%s cannot use the database: %s", chore.work.__qualname__, error)
            connection.close()
        except Exception:
            log.exception("%s failed", chore.work.__qualname__)
            connection.close()
        if not has_more:
            chore.bell.wait(chore.every)
        chore.bell.clear()
    connection.close()
