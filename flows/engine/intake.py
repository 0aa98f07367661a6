"""Which executions a worker takes up. While there are more than it has room for, tenants and flows take turns."""

import threading
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from uuid import UUID

from flows.engine import driver, heads, leases, runner
from flows.engine.leases import Lease
from qadra.core import periodic
from qadra.core.fairness import Places, Share

CLAIMED_AT_ONCE = 64
MAX_AWAKE = 256
"""Of one flow's executions. More would finish no sooner, and another worker may be free for them."""
MAX_FLOW_BYTES = 128_000_000
MAX_TENANT_BYTES = 2 * MAX_FLOW_BYTES
"""The states of a flow's, or a tenant's, waiting executions, past which this worker takes no more of them."""

# In seconds.
RECHECK = 0.02
WEIGHING = 0.1
BACKLOG_OPEN = 1.0
"""An older backlog takes no more, so it empties, and the sweep then finds its flow's longest-waiting executions."""


@dataclass
class _Backlog:
    ids: dict[UUID, None] = field(default_factory=dict)
    began: float = field(default_factory=time.monotonic)

    @property
    def is_open(self) -> bool:
        return time.monotonic() - self.began < BACKLOG_OPEN


class Intake:
    """A backlog is only a list of what to try. Its executions stay unclaimed, so any other worker may take them."""

    def __init__(self, concurrency: int, sweep_now: threading.Event) -> None:
        self._places, self._sweep_now = Places(concurrency), sweep_now
        self._changed = threading.Condition(threading.Lock())
        self._offered: dict[UUID, None] = {}
        self._backlogs: dict[Share, _Backlog] = {}
        self._heavy: set[Share | UUID | None] = set()
        """The flows and the tenants that hold as many bytes as they may."""
        self._weighed = 0.0
        self._is_closed = False

    def offer(self, execution_id: UUID) -> None:
        with self._changed:
            self._offered[execution_id] = None
            self._changed.notify()

    def add_to_backlogs(self, shares: Mapping[UUID, Share]) -> None:
        with self._changed:
            for execution_id, share in shares.items():
                if (backlog := self._backlogs.get(share) or self._backlogs.setdefault(share, _Backlog())).is_open:
                    backlog.ids[execution_id] = None
            self._changed.notify()

    def backlogged(self) -> list[Share]:
        with self._changed:
            return list(self._backlogs)

    def run(self) -> None:
        """Take up executions until `close`, and then wait for their drivers to let go."""
        while not self._is_closed:
            has_more = False
            with periodic.surviving("the intake"):
                has_more = self._take_up()
            with self._changed:
                if not (has_more or self._offered or self._is_closed):
                    (leases.crowded.set if self._backlogs else leases.crowded.clear)()
                    self._changed.wait(RECHECK if self._backlogs else None)
        leases.crowded.clear()
        with self._changed:
            self._changed.wait_for(lambda: not self._places.taken)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _take_up(self) -> bool:
        """Claim one batch, and return whether there may be room for another."""
        self._weigh()
        with self._changed:
            offered, self._offered = list(self._offered), {}
            has_room = self._has_room_for_any(len(offered))
        if not has_room:
            unheld = [each for each in offered if not leases.nudge(each)]
            shares = heads.shares(unheld) if unheld else {}
            self.add_to_backlogs({each: shares[each] for each in unheld if each in shares})
        with self._changed:
            batch = offered if has_room and offered else self._next_batch()
        for lease, head in leases.claim(batch):
            with self._changed:
                self._places.add(lease.share, 1)
            runner.start(driver.drive(lease, head), lease.share).add_done_callback(partial(self._free_place, lease))
        return bool(batch)

    def _free_place(self, lease: Lease, _: Future[None]) -> None:
        with self._changed:
            self._places.add(lease.share, -1)
            if self._is_closed or (self._backlogs and self._places.taken < CLAIMED_AT_ONCE):
                self._changed.notify()

    def _weigh(self) -> None:
        if (now := time.monotonic()) - self._weighed < WEIGHING:
            return
        flows: Counter[Share] = Counter()
        tenants: Counter[UUID | None] = Counter()
        for lease in leases.held():
            flows[lease.share] += lease.size
        for share, size in flows.items():
            tenants[share.tenant_id] += size
        self._weighed, self._heavy = now, {share for share, size in flows.items() if size > MAX_FLOW_BYTES}
        self._heavy |= {tenant_id for tenant_id, size in tenants.items() if size > MAX_TENANT_BYTES}

    # The methods below must be called with the lock held.

    def _has_room_for_any(self, count: int) -> bool:
        """Return whether this many fit whoever's they are, which saves the query that finds that out."""
        rooms = map(self._room, [*self._places.of_flow, Share()])
        return not self._backlogs and count <= CLAIMED_AT_ONCE and all(count <= room for room in rooms)

    def _room(self, share: Share) -> int:
        if share in self._heavy or share.tenant_id in self._heavy:
            return 0
        return max(min(self._places.room(share), MAX_AWAKE - runner.awake(share)), 0)

    def _next_batch(self) -> list[UUID]:
        """Take from the backlog of whoever holds fewest places, and has room."""
        places = self._places
        with_room = [share for share in self._backlogs if self._room(share)]
        if not with_room:
            return []
        share = min(with_room, key=lambda share: (places.of_tenant[share.tenant_id], places.of_flow[share]))
        backlog = self._backlogs.pop(share)  # and put last, so that those who hold equally many take turns
        batch = list(islice(backlog.ids, min(self._room(share), CLAIMED_AT_ONCE)))
        for execution_id in batch:
            del backlog.ids[execution_id]
        if backlog.ids:
            self._backlogs[share] = backlog
        elif not backlog.is_open:
            self._sweep_now.set()
        return batch
