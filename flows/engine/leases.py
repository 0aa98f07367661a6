"""Claiming an execution, and keeping the claim for as long as its driver is at work."""

import threading
import time
from dataclasses import dataclass, field
from functools import cache
from uuid import UUID, uuid4

from django.conf import settings

from flows.engine import heads
from flows.models import Head
from qadra.core import db, periodic

POLL_SECONDS = 0.1
"""Seconds within which a driver hears of an answer or a cancel that another process took."""
RETRY_SECONDS = 1.0


class LeaseLost(Exception):
    """The execution was cancelled, or another worker took it over. This driver can commit nothing more."""


@dataclass(eq=False)
class Lease:
    execution_id: UUID
    owner: UUID = field(default_factory=uuid4)
    renewed: float = field(default_factory=time.monotonic)
    wakes: int = 0
    """The count of the head's wake-ups that the driver has seen."""
    has_updates: bool = False
    wakeup: threading.Event = field(default_factory=threading.Event)
    """The driver sleeps on this event when it has nothing to run."""

    def nudge(self) -> None:
        self.has_updates = True
        self.wakeup.set()


_held: dict[UUID, Lease] = {}
_any_held = threading.Condition()
handing_over = threading.Event()
"""Set when the process is to stop: drivers start nothing new, and let go."""


def claim(execution_id: UUID) -> tuple[Lease, Head] | None:
    """Take the lease of an execution that has work and no live owner. Recovery from a crash is this same claim."""
    if handing_over.is_set():
        return None
    lease, now = Lease(execution_id), time.time()
    if not (head := heads.claim(execution_id, lease.owner, now=now, until=now + settings.QADRA_LEASE_SECONDS)):
        nudge(execution_id)
        return None
    lease.wakes = head.wakes
    with _any_held:
        nudge(execution_id)  # an earlier driver here has outlived its lease
        _held[execution_id] = lease
        _start_renewer()
        _any_held.notify()
    return lease, head


def drop(lease: Lease) -> None:
    with _any_held:
        if _held.get(lease.execution_id) is lease:
            del _held[lease.execution_id]


def nudge(execution_id: UUID) -> bool:
    """Tell the execution's driver to look again, if it is in this process."""
    if lease := _held.get(execution_id):
        lease.nudge()
    return lease is not None


def hand_over() -> None:
    """Start nothing more, and have every driver let go, so that another worker need not wait for a lease."""
    handing_over.set()
    for lease in held():
        lease.wakeup.set()


def held() -> list[Lease]:
    with _any_held:
        return list(_held.values())


@cache
def _start_renewer() -> None:
    threading.Thread(target=_renew_forever, name="qadra-leases", daemon=True).start()


def _renew_forever() -> None:
    pause = POLL_SECONDS
    while True:
        with _any_held:
            _any_held.wait_for(lambda: _held)
        time.sleep(pause)
        pause = RETRY_SECONDS
        with periodic.surviving("the lease keeper"):
            _renew(held())
            _nudge_changed(held())
            pause = POLL_SECONDS


def _nudge_changed(leases: list[Lease]) -> None:
    heads = Head.objects.filter(pk__in=[lease.execution_id for lease in leases])
    wakes = dict(heads.values_list("owner", "wakes"))
    for lease in leases:
        if wakes.get(lease.owner) != lease.wakes:
            lease.nudge()


def _renew(leases: list[Lease]) -> None:
    now = time.monotonic()
    ageing = {lease.owner: lease for lease in leases if now - lease.renewed > settings.QADRA_LEASE_SECONDS / 4}
    if not ageing:
        return
    owned = Head.objects.filter(pk__in=[lease.execution_id for lease in ageing.values()], owner__in=ageing)
    with db.writing():
        # Waiting for these rows, in no particular order, could deadlock with a cancel. The next tick tries again.
        free = dict(owned.select_for_update(skip_locked=True).values_list("pk", "owner"))
        Head.objects.filter(pk__in=free).update(due=time.time() + settings.QADRA_LEASE_SECONDS)
    for owner, lease in ageing.items():
        if free.get(lease.execution_id) == owner:
            lease.renewed = now
