"""Timeouts that stand still while their work waits in a queue of Qadra's own, such as for a connection's rate."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

_enclosing: ContextVar[tuple["Stopwatch", ...]] = ContextVar("stopwatches", default=())


class Stopwatch:
    """The seconds that some work has taken, without those in which any part of it was `paused`."""

    def __init__(self, elapsed: float = 0) -> None:
        self._began = time.monotonic() - elapsed
        self._pauses, self._paused_at = 0, 0.0
        self._limits: dict[asyncio.Timeout, float] = {}

    def elapsed(self) -> float:
        return (self._paused_at if self._pauses else time.monotonic()) - self._began

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Time the work within, and the tasks that it starts."""
        token = _enclosing.set((*_enclosing.get(), self))
        try:
            yield
        finally:
            _enclosing.reset(token)

    @asynccontextmanager
    async def timeout(self, at: float | None) -> AsyncIterator[asyncio.Timeout]:
        """Raise `TimeoutError` in the work within, when the stopwatch reads `at`."""
        async with asyncio.timeout(None) as limit:
            if at is not None:
                self._limits[limit] = at
                self._reschedule()
            try:
                yield limit
            finally:
                self._limits.pop(limit, None)

    def move(self, limit: asyncio.Timeout, at: float) -> None:
        if limit in self._limits:
            self._limits[limit] = at
            self._reschedule()

    def pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = time.monotonic()
            self._reschedule()

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self._began += time.monotonic() - self._paused_at
            self._reschedule()

    def _reschedule(self) -> None:
        now = asyncio.get_running_loop().time()
        for limit, at in self._limits.items():
            is_due = (when := limit.when()) is not None and when <= now
            if not (is_due or limit.expired()):
                limit.reschedule(None if self._pauses else now + at - self.elapsed())


@asynccontextmanager
async def timeout(seconds: float | None) -> AsyncIterator[asyncio.Timeout]:
    """Act as `asyncio.timeout` does, but leave out the time for which the work within is `paused`."""
    with (stopwatch := Stopwatch()).timing():
        async with stopwatch.timeout(seconds) as limit:
            yield limit


@contextmanager
def paused() -> Iterator[None]:
    """Stop every stopwatch that times the current task."""
    stopwatches = _enclosing.get()
    for stopwatch in stopwatches:
        stopwatch.pause()
    try:
        yield
    finally:
        for stopwatch in stopwatches:
            stopwatch.resume()
