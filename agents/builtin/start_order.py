"""Starting a turn's calls in the order in which the model asked for them, although they then run side by side.

A call whose rule is consulted first would otherwise start whenever that happens to end, and the trace would differ from
one run to the next.
"""

import asyncio
from collections.abc import Iterator


class StartSlot:
    """One call's place in the order."""

    def __init__(self, before: "StartSlot | None") -> None:
        self._before, self._is_left = before, asyncio.Event()

    async def reach(self) -> None:
        """Wait until the call before has started. Start this one at once, with no await between."""
        if self._before and not self._is_left.is_set():
            await self._before._is_left.wait()
        self.leave()

    def leave(self) -> None:
        """Let the next call start, and give up this one's place."""
        self._is_left.set()


def slots() -> Iterator[StartSlot]:
    slot = None
    while True:
        yield (slot := StartSlot(slot))
