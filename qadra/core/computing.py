"""Computing for a coroutine, away from the event loop that every execution's calls share."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from qadra.core import jsonvalues
from qadra.core.fairness import FairExecutor

P = ParamSpec("P")
T = TypeVar("T")

SMALL = 20_000
"""The items and characters of a value that the loop may work through itself, in a few milliseconds."""

# Python runs one thread at a time, so more would compute no faster, and each delays every other thread of the process.
_threads = FairExecutor(4, "qadra-compute", reserve=1)


async def off_loop(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a function that computes, and waits for nothing."""
    return await _threads.run(function, *args, **kwargs)


async def off_loop_if_large(subject: Any, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a function whose work grows in step with `subject`, which is bytes, text or a JSON value."""
    if jsonvalues.exceeds(subject, SMALL):
        return await off_loop(function, *args, **kwargs)
    return function(*args, **kwargs)
