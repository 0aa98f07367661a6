"""Passing a run's events from the shared event loop to the one stream that waits for them on the server's loop."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

IDLE_SECONDS = 1


class Feed:
    """A buffer of a run's events. The run does not depend on it, so a viewer who leaves stops nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pending: list[dict[str, Any]] = []
        self._wake: Callable[[], object] = lambda: None

    def on_event(self, event: str, data: dict[str, Any]) -> None:
        with self._lock:
            self._pending.append({"event": event, "data": data})
        self._wake()

    async def batches_until(self, future: Future[Any]) -> AsyncGenerator[list[dict[str, Any]]]:
        """Yield batches of events until the future is done. An empty batch means that nothing has happened."""
        wakeup, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # the viewer's loop has closed
                loop.call_soon_threadsafe(wakeup.set)

        self._wake = wake
        future.add_done_callback(lambda _: wake())
        while True:
            wakeup.clear()
            ended = future.done()
            with self._lock:
                batch, self._pending = self._pending, []
            yield batch
            if ended:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(wakeup.wait(), IDLE_SECONDS)
