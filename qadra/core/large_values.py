"""Letting a flow parse only a few large values at once. Parsed, one takes several times the memory of its text.

A place lasts until the driver that will store the value has nothing left to do, so that parsing cannot run ahead of it.
"""

import threading
from contextvars import ContextVar

from qadra.core import fairness
from qadra.core.fairness import FairSemaphore, Share

LARGE_BYTES = 1_000_000

_places = FairSemaphore(3, reserve=1)


class Holder:
    """The places of one driver. Any thread may use it."""

    def __init__(self) -> None:
        self._lock, self._is_closed = threading.Lock(), False
        self._shares: list[Share] = []

    def add(self, share: Share) -> None:
        with self._lock:
            self._shares.append(share)
        if self._is_closed:
            self.release()

    def release(self) -> None:
        with self._lock:
            shares, self._shares = self._shares, []
        for share in shares:
            _places.release(share)

    def close(self) -> None:
        self._is_closed = True
        self.release()


holder: ContextVar[Holder | None] = ContextVar("holder_of_large_values", default=None)


async def wait_for_room(size: int) -> None:
    """Wait until a text of this many bytes may be parsed. The wait does not count against a timeout."""
    if size >= LARGE_BYTES and (own := holder.get()):
        await _places.acquire(share := fairness.current.get())
        own.add(share)
