"""The process's one long-lived event loop, on which network calls overlap and share their clients."""

import asyncio
import atexit
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_loop: asyncio.AbstractEventLoop | None = None
_lock = threading.Lock()


def loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_run, args=(_loop,), name="qadra-loop", daemon=True).start()
        return _loop


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        try:
            return loop.run_forever()
        except (SystemExit, KeyboardInterrupt):  # asyncio lets these two out of a task, and keeps every other
            log.exception("a call tried to stop the event loop, which goes on")


def submit(call: Coroutine[Any, Any, T]) -> Future[T]:
    """Start a call on the loop. Cancelling the future interrupts it."""
    return asyncio.run_coroutine_threadsafe(call, loop())


def on_exit(close: Callable[[], Awaitable[Any]]) -> None:
    """Close a shared client on the loop when the process ends."""

    async def closing() -> None:
        await close()

    atexit.register(lambda: submit(closing()).exception(timeout=5))
