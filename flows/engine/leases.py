"""Claiming executions, and keeping each claim for as long as its driver is at work."""

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from heapq import nsmallest
from operator import attrgetter
from uuid import UUID, uuid4

from django.conf import settings

from flows.engine import heads
from flows.engine.heads import Claimed
from flows.engine.runner import Wakeup
from qadra.core import periodic
from qadra.core.fairness import Share

POLL_SECONDS = 0.1
"""Seconds within which a driver hears of an answer or a cancel that another process took."""
POLLED_AT_ONCE = 256
"""Of the leases that expect a wake-up, and as many of the others. Past that they take turns, so a cancel is slower."""
RENEWED_AT_ONCE = 500
RETRY_SECONDS = 1.0


class LeaseLost(Exception):
    """The execution was cancelled, or another worker took it over. This driver can commit nothing more."""


@dataclass(eq=False, slots=True)
class Lease:
    execution_id: UUID
    owner: UUID
    share: Share
    wakes: int
    """The count of the head's wake-ups that the driver has seen."""
    renewed: float
    polled: float
    has_updates: bool = False
    expects_updates: bool = False
    """Whether a step waits for a person or a child."""
    size: int = 0
    """The bytes of its state, when the driver last slept."""
    wakeup: Wakeup = field(default_factory=Wakeup)
    """The driver sleeps on this when it has nothing to run."""

    def nudge(self) -> None:
        self.has_updates = True
        self.wakeup.set()


_held: dict[UUID, Lease] = {}
_any_held = threading.Condition()
handing_over = threading.Event()
"""Set when the process is to stop: drivers start nothing new, and let go."""
crowded = threading.Event()
"""Set while executions wait for a place in this process."""


def claim(ids: Collection[UUID]) -> list[tuple[Lease, Claimed]]:
    """Take the lease of each execution that has work and no live owner. Recovery from a crash is this same claim."""
    if handing_over.is_set() or not (wanted := [each for each in ids if not nudge(each)]):
        return []
    owner, now, began = uuid4(), time.time(), time.monotonic()
    claimed = heads.claim(wanted, owner, now=now, until=now + settings.QADRA_LEASE_SECONDS)
    taken = [(Lease(head.execution_id, owner, head.share, head.wakes, began, began), head) for head in claimed]
    with _any_held:
        _held.update((lease.execution_id, lease) for lease, _ in taken)
        _start_keeper()
        _any_held.notify()
    return taken


def drop(lease: Lease) -> None:
    with _any_held:
        if _held.get(lease.execution_id) is lease:
            del _held[lease.execution_id]


def is_held(execution_id: UUID) -> bool:
    return execution_id in _held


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
def _start_keeper() -> None:
    threading.Thread(target=_keep_forever, name="qadra-leases", daemon=True).start()


def _keep_forever() -> None:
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
    now, by_age = time.monotonic(), attrgetter("polled")
    polled = nsmallest(POLLED_AT_ONCE, (lease for lease in leases if lease.expects_updates), key=by_age)
    polled += nsmallest(POLLED_AT_ONCE, (lease for lease in leases if not lease.expects_updates), key=by_age)
    current = heads.owners_and_wakes([lease.execution_id for lease in polled]) if polled else {}
    for lease in polled:
        lease.polled = now
        if current.get(lease.execution_id) != (lease.owner, lease.wakes):
            lease.nudge()


def _renew(leases: list[Lease]) -> None:
    """Renew the leases that are ageing. One whose head is locked just now is tried again at the next poll."""
    now, seconds = time.monotonic(), settings.QADRA_LEASE_SECONDS
    ageing = [lease for lease in leases if now - lease.renewed > seconds / 4]
    for first in range(0, len(ageing), RENEWED_AT_ONCE):
        some = ageing[first : first + RENEWED_AT_ONCE]
        ids, owners = [lease.execution_id for lease in some], {lease.owner for lease in some}
        renewed = heads.renew(ids, owners, until=time.time() + seconds)
        for lease in some:
            if renewed.get(lease.execution_id) == lease.owner:
                lease.renewed = now
