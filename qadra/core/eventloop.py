"""The process's one long-lived event loop, on which network calls overlap and share their clients."""

import asyncio
import atexit
import logging
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from traceback import walk_stack
from typing import Any, TypeVar

from qadra.core.fairness import FairExecutor, FairSemaphore

log = logging.getLogger(__name__)

T = TypeVar("T")

EXIT_SECONDS = 5
"""How long each stage of stopping the loop may delay the process's exit."""
BLOCKING_THREADS = 16
"""For what a call does off the loop, such as using the database or looking up a name."""

_loop: asyncio.AbstractEventLoop | None = None
_lock = threading.Lock()
_turns = FairSemaphore(8)
_closers: list[Callable[[], Awaitable[Any]]] = []


def loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            _loop.set_default_executor(FairExecutor(BLOCKING_THREADS, "qadra-blocking", reserve=2))
            threading.Thread(target=_run, args=(_loop,), name="qadra-loop", daemon=True).start()
            atexit.register(_shut_down)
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


async def take_turn() -> None:
    """Let only a few of a flow's calls go on in each round of the loop, which would else take all before any other."""
    async with _turns.place():
        await asyncio.sleep(0)


def on_exit(close: Callable[[], Awaitable[Any]]) -> None:
    """Close a shared client on the loop when the process ends."""
    _closers.append(close)


def _shut_down() -> None:
    """End the loop's calls and close its clients, so that no library's thread is running Python when Python ends.

    A library such as the sandbox hands over each result from a thread of its own, with `call_soon_threadsafe`, and the
    result can be used before that call returns. Python kills a thread that is still there, which aborts a Rust one.
    """
    wait([submit(_cancel_calls())], EXIT_SECONDS)
    wait([submit(_close(close)) for close in _closers], EXIT_SECONDS)
    deadline = time.monotonic() + EXIT_SECONDS
    while _is_being_handed_a_result() and time.monotonic() < deadline:
        time.sleep(0.001)


async def _cancel_calls() -> None:
    calls = asyncio.all_tasks() - {asyncio.current_task()}
    for call in calls:
        call.cancel()
    await asyncio.gather(*calls, return_exceptions=True)


async def _close(close: Callable[[], Awaitable[Any]]) -> None:
    await close()


def _is_being_handed_a_result() -> bool:
    frames = (frame for top in sys._current_frames().values() for frame, _ in walk_stack(top))
    return any(frame.f_code.co_name == "call_soon_threadsafe" for frame in frames)
