"""Sharing out the requests that a process has open at once, each of which takes a socket."""

from contextlib import suppress
from functools import cache

from qadra.core.fairness import FairSemaphore

MOST = 16_000
LEAST = 128


@cache
def places() -> FairSemaphore:
    """Return the places. A quarter of the limit on open files is left for viewers, databases and files."""
    size = MOST
    with suppress(ImportError):  # Windows has no such limit
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            size = min(max(limit * 3 // 4, LEAST), MOST)
    return FairSemaphore(size)
