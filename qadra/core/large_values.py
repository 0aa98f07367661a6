"""Letting a flow hold only a few large replies at once, and parse fewer, which takes several times their memory.

A place lasts until the driver that will store the value has nothing left to do, so that nothing runs ahead of it.
"""

import asyncio
import threading
from collections import defaultdict
from contextvars import ContextVar

from qadra.core import deadlines, fairness
from qadra.core.fairness import FairSemaphore, Share

LARGE_BYTES = 1_000_000

READING = FairSemaphore(40, reserve=4)
PARSING = FairSemaphore(3, reserve=1)


class Holder:
    """The places of one driver: one at most in each pool, so that it never waits for itself."""

    def __init__(self) -> None:
        self._lock, self._is_closed = threading.Lock(), False
        self._held: dict[FairSemaphore, Share] = {}
        self._asking: dict[FairSemaphore, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def hold(self, places: FairSemaphore) -> None:
        async with self._asking[places]:
            if places in self._held:
                return
            await places.acquire(share := fairness.current.get())
            with self._lock:
                self._held[places] = share
        if self._is_closed:
            self.release()

    def release(self) -> None:
        with self._lock:
            held, self._held = self._held, {}
        for places, share in held.items():
            places.release(share)

    def close(self) -> None:
        self._is_closed = True
        self.release()


holder: ContextVar[Holder | None] = ContextVar("holder_of_large_values", default=None)


async def wait_for_room(places: FairSemaphore, size: int) -> None:
    """Wait for a place, if a step has a large value. The wait does not count against a timeout."""
    if size >= LARGE_BYTES and (own := holder.get()):
        with deadlines.paused():
            await own.hold(places)
