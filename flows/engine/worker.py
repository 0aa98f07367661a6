"""What makes a process a worker: threads that advance executions, and the sweep that finds those which are due."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import Q

from flows.engine import dispatch, leases
from flows.engine.driver import advance
from flows.models import Head
from flows.nodes.registry import node_types
from qadra.core import periodic

SWEEP_SECONDS = 0.5


class Worker:
    """A context manager. An embedded worker takes this process's wake-ups itself; otherwise they go through Celery.

    The sweep needs no broker, so executions go on while Redis is down.
    """

    def __init__(
        self, *, concurrency: int | None = None, embedded: bool = True, families: set[UUID] | None = None
    ) -> None:
        """With `families`, sweep only under the root executions then in that set, and run no periodic tasks."""
        self._families = families
        self._concurrency = concurrency or settings.QADRA_CONCURRENCY
        self._embedded = embedded
        self._pool = ThreadPoolExecutor(self._concurrency, thread_name_prefix="qadra-driver")
        self._queued: set[UUID] = set()
        self._unserved: set[str] = set()
        """Values of a head's `missing_types` that name a type which this worker lacks too."""
        self._lock = threading.Lock()
        self._periodic_tasks = ExitStack()
        self._sweeper = threading.Thread(target=self._sweep_forever, name="qadra-sweep", daemon=True)

    def __enter__(self) -> Self:
        leases.handing_over.clear()
        if self._embedded:
            dispatch.embedded_worker = self.submit
        self._sweeper.start()
        if self._families is None:
            self._periodic_tasks.enter_context(periodic.running())
        return self

    def __exit__(self, *exception: object) -> None:
        self.hand_over()
        dispatch.embedded_worker = None
        self._periodic_tasks.close()
        self._sweeper.join()
        self._pool.shutdown(cancel_futures=True)
        if self._embedded:  # the process may go on, and drive an execution itself
            leases.handing_over.clear()

    def hand_over(self) -> None:
        """Start nothing more, and have every driver let go, so that another worker need not wait for a lease."""
        with self._lock:
            leases.hand_over()

    def submit(self, execution_id: UUID) -> None:
        with self._lock:
            if execution_id not in self._queued and not leases.handing_over.is_set():
                self._queued.add(execution_id)
                self._pool.submit(self._advance, execution_id)

    def sweep(self) -> None:
        """Take up lapsed leases, lost messages, and timers that end before the next sweep."""
        now = time.time()
        due = Head.objects.filter(Q(owner=None) | Q(due__lte=now), due__lte=now + SWEEP_SECONDS)
        if self._families is not None:
            due = due.filter(execution__root_id__in=list(self._families))
        room = self._concurrency - len(leases.held()) - len(self._queued)
        due = due.exclude(missing_types__in=list(self._unserved)).order_by("due")
        for execution_id, missing_types in due.values_list("pk", "missing_types")[: max(room, 0)]:
            if set(missing_types.split()) <= node_types().keys():
                self.submit(execution_id)
            else:
                self._unserved.add(missing_types)

    def _advance(self, execution_id: UUID) -> None:
        self._queued.discard(execution_id)
        advance(execution_id)

    def _sweep_forever(self) -> None:
        while not leases.handing_over.is_set():
            with periodic.surviving("the sweep"):
                self.sweep()
            leases.handing_over.wait(SWEEP_SECONDS)
        connection.close()
