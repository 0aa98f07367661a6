"""Computing for a coroutine, away from the event loop that every execution's calls share."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from qadra.core.fairness import FairExecutor

P = ParamSpec("P")
T = TypeVar("T")

# Python runs one thread at a time, so more would compute no faster, and each delays every other thread of the process.
_threads = FairExecutor(4, "qadra-compute", reserve=1)


async def off_loop(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a function that computes, and waits for nothing."""
    return await _threads.run(function, *args, **kwargs)
