"""The order in which a process's threads take SQLite's one write lock.

SQLite's own writers poll for it, so one that writes without pause starves the rest. Here they queue instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from qadra.core import fairness
from qadra.core.fairness import FairSemaphore, Share

# Ordinary writers come to the lock one at a time, so an urgent one has at most the lock's holder ahead of it.
_ordinary = FairSemaphore(1)
_lock = FairSemaphore(1)


@contextmanager
def held(*, is_urgent: bool = False) -> Iterator[None]:
    """Hold the lock. Urgent writers go first. The others take turns by tenant, then by flow, then as they came."""
    share = fairness.current.get()
    with nullcontext() if is_urgent else _ordinary.blocking(share), _lock.blocking(Share()):
        yield
