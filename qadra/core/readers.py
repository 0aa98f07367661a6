"""The threads on which streams and waits read the database."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from qadra.core import db, fairness
from qadra.core.fairness import FairExecutor, Share

P = ParamSpec("P")
T = TypeVar("T")

# Few, so that a crowd of viewers reads in larger batches, and leaves the process and the pool to requests.
_threads = FairExecutor(4, "qadra-readers", reserve=1)


async def run(share: Share, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a function that reads, when it is this share's turn."""
    with fairness.within(share):
        return await db.off_loop(function, threads=_threads)(*args, **kwargs)
