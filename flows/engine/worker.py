"""What makes a process a worker: an intake of executions to drive, and the sweep that finds those which are due."""

import threading
import time
from contextlib import ExitStack
from typing import Self
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import Q

from flows.engine import dispatch, leases, runner
from flows.engine.intake import Intake
from flows.models import Head
from flows.nodes.registry import node_types
from qadra.core import periodic
from qadra.core.fairness import Share

SWEEP_SECONDS = 0.5
SWEPT_AT_ONCE = 2_000
MAX_SKIPPED_FLOWS = 200


class Worker:
    """A context manager. An embedded worker takes this process's wake-ups itself; otherwise they go through Celery.

    The sweep needs no broker, so executions go on while Redis is down.
    """

    def __init__(
        self, *, concurrency: int | None = None, embedded: bool = True, families: set[UUID] | None = None
    ) -> None:
        """With `families`, sweep only under the root executions then in that set, and run no periodic tasks."""
        self._families = families
        self._embedded = embedded
        self._sweep_now = threading.Event()
        self._intake = Intake(concurrency or settings.QADRA_CONCURRENCY, self._sweep_now)
        self._unserved: set[str] = set()
        """Values of a head's `missing_types` that name a type which this worker lacks too."""
        self._periodic_tasks = ExitStack()
        self._threads = [
            threading.Thread(target=self._take_up_forever, name="qadra-intake", daemon=True),
            threading.Thread(target=self._sweep_forever, name="qadra-sweep", daemon=True),
        ]

    def __enter__(self) -> Self:
        leases.handing_over.clear()
        if self._embedded:
            dispatch.embedded_worker = self.submit
        else:
            dispatch.celery_worker = self.submit
        for thread in self._threads:
            thread.start()
        if self._families is None:
            self._periodic_tasks.enter_context(periodic.running())
        return self

    def __exit__(self, *exception: object) -> None:
        self.hand_over()
        dispatch.embedded_worker = dispatch.celery_worker = None
        self._intake.close()
        self._sweep_now.set()
        self._periodic_tasks.close()
        for thread in self._threads:
            thread.join()
        runner.end_idle_threads()
        if self._embedded:  # the process may go on, and drive an execution itself
            leases.handing_over.clear()

    def hand_over(self) -> None:
        """Start nothing more, and have every driver let go, so that another worker need not wait for a lease."""
        leases.hand_over()

    def submit(self, execution_id: UUID) -> None:
        self._intake.offer(execution_id)

    def sweep(self) -> None:
        """Take up lapsed leases, lost messages, and timers that end before the next sweep."""
        now = time.time()
        due = Head.objects.filter(Q(owner=None) | Q(due__lte=now), due__lte=now + SWEEP_SECONDS)
        if self._families is not None:
            due = due.filter(execution__root_id__in=list(self._families))
        for share in (skipped := self._intake.backlogged()[:MAX_SKIPPED_FLOWS]):  # or their work would hide others'
            due = due.exclude(tenant_id=share.tenant_id, flow_id=share.flow_id)
        due = due.exclude(missing_types__in=list(self._unserved)).order_by("due")
        found = list(due.values_list("pk", "tenant_id", "flow_id", "missing_types")[:SWEPT_AT_ONCE])
        shares = {}
        for execution_id, tenant_id, flow_id, missing_types in found:
            if not set(missing_types.split()) <= node_types().keys():
                self._unserved.add(missing_types)
            elif not leases.is_held(execution_id):
                shares[execution_id] = Share(tenant_id, flow_id)
        self._intake.add_to_backlogs(shares)
        if len(found) == SWEPT_AT_ONCE and shares and len(skipped) < MAX_SKIPPED_FLOWS:
            self._sweep_now.set()

    def _take_up_forever(self) -> None:
        self._intake.run()
        connection.close()

    def _sweep_forever(self) -> None:
        while not leases.handing_over.is_set():
            with periodic.surviving("the sweep"):
                self.sweep()
            self._sweep_now.wait(SWEEP_SECONDS)
            self._sweep_now.clear()
        connection.close()
