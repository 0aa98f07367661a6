"""Sharing a process's pools, such as its threads and sandboxes, between tenants and between each tenant's flows.

A free place goes to the waiting tenant that holds fewest, and within it to the flow that holds fewest. Work that has a
place is never interrupted, so a reserve is kept too: however much one flow or tenant asks for, another finds a place.
"""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar
from uuid import UUID

from qadra.core import deadlines

P = ParamSpec("P")
T = TypeVar("T")


class Share(NamedTuple):
    """Whose work something is. A child execution's flow is its root's, and work outside any flow has none."""

    tenant_id: UUID | None = None
    flow_id: UUID | None = None


current: ContextVar[Share] = ContextVar("share", default=Share())  # noqa: B039 - a tuple


@contextmanager
def within(share: Share) -> Iterator[None]:
    """Count the work within, and the tasks that it starts, as this share's."""
    token = current.set(share)
    try:
        yield
    finally:
        current.reset(token)


class Places:
    """Counts who holds the places of a pool. The caller does any locking."""

    def __init__(self, size: int, *, reserve: int | None = None) -> None:
        """`reserve` places are kept for other tenants, and as many again for a tenant's other flows."""
        self.size, self.taken = size, 0
        self.reserve = (max(size // 16, 1) if size >= 8 else 0) if reserve is None else reserve
        self.of_tenant: Counter[UUID | None] = Counter()
        self.of_flow: Counter[Share] = Counter()

    def room(self, share: Share) -> int:
        """Return how many more places this share may take now."""
        return self._room(self.room_of_tenant(share.tenant_id), self.of_flow.get(share, 0))

    def room_of_tenant(self, tenant_id: UUID | None) -> int:
        return self._room(self.size - self.taken, self.of_tenant.get(tenant_id, 0))

    def add(self, share: Share, count: int) -> None:
        """Count places as taken or, if `count` is negative, as given back."""
        self.taken += count
        _add(self.of_tenant, share.tenant_id, count)
        _add(self.of_flow, share, count)

    def _room(self, free: int, held: int) -> int:
        """Anyone may take what is free beyond the reserve. Within it, nobody may hold more than they leave."""
        return max(free - self.reserve, (free - held + 1) // 2, 0)


def _add(counts: Counter[T], key: T, count: int) -> None:
    if total := counts.pop(key, 0) + count:
        counts[key] = total


class FairQueue(Generic[T]):
    """Items that wait for a place, each share's in the order in which they came. The caller does any locking."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self._waiting: dict[UUID | None, dict[Share, deque[T]]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def put(self, share: Share, item: T) -> None:
        self._waiting.setdefault(share.tenant_id, {}).setdefault(share, deque()).append(item)

    def next_share(self) -> Share | None:
        """Return the share whose turn it is, or None if none that waits has room."""
        places, tenants = self.places, self._waiting
        if tenants and not places.taken:
            return next(iter(next(iter(tenants.values()))))
        for tenant_id in sorted(tenants, key=places.of_tenant.__getitem__) if len(tenants) > 1 else tenants:
            if places.room(share := min(tenants[tenant_id], key=places.of_flow.__getitem__)):
                return share
        return None

    def take(self) -> tuple[Share, T] | None:
        """Give the next item a place, which the caller later gives back to `places`."""
        if (share := self.next_share()) is None:
            return None
        # Both go to the back, so that those who hold equally many take turns.
        items = (flows := self._waiting.pop(share.tenant_id)).pop(share)
        item = items.popleft()
        if items:
            flows[share] = items
        if flows:
            self._waiting[share.tenant_id] = flows
        self.places.add(share, 1)
        return share, item


class FairSemaphore:
    """A semaphore for any thread or event loop, whose places are shared out by the caller's `current` share."""

    def __init__(self, size: int, *, reserve: int | None = None) -> None:
        self._queue: FairQueue[Future[None]] = FairQueue(Places(size, reserve=reserve))
        self._lock = threading.Lock()

    @contextmanager
    def blocking(self, share: Share) -> Iterator[None]:
        """Hold a place, from a thread that may wait for it."""
        granted = self.request(share)
        try:
            granted.result()
            yield
        finally:
            if not granted.cancel():  # Ctrl-C can end the wait
                self.release(share)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Hold a place. The wait for it does not count against the timeouts of `deadlines`."""
        await self.acquire(share := current.get())
        try:
            yield
        finally:
            self.release(share)

    async def acquire(self, share: Share) -> None:
        if (granted := self.request(share)).done():
            return
        try:
            with deadlines.paused():
                await asyncio.wrap_future(granted)
        except BaseException:
            if not granted.cancel():
                self.release(share)
            raise

    def request(self, share: Share) -> Future[None]:
        """Return a future that is done once the share has a place. Cancelling it before that gives up the wait."""
        granted: Future[None] = Future()
        with self._lock:
            self._queue.put(share, granted)
        self._grant()
        return granted

    def release(self, share: Share) -> None:
        with self._lock:
            self._queue.places.add(share, -1)
        self._grant()

    def _grant(self) -> None:
        while True:
            with self._lock:
                if (taken := self._queue.take()) is None:
                    return
                share, granted = taken
                if not granted.set_running_or_notify_cancel():
                    self._queue.places.add(share, -1)
                    continue
            granted.set_result(None)


class FairExecutor(ThreadPoolExecutor):
    """Threads that are shared out by the `current` share of whoever submits work."""

    def __init__(self, size: int, name: str, *, reserve: int | None = None) -> None:
        super().__init__(size, thread_name_prefix=name)
        self._places = FairSemaphore(size, reserve=reserve)

    async def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Act as `asyncio.to_thread`. The wait for a thread does not count against the timeouts of `deadlines`."""
        await self._places.acquire(share := current.get())
        result: Future[T] = Future()
        self._start(share, result, partial(copy_context().run, function, *args, **kwargs))
        return await asyncio.wrap_future(result)

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        share, call = current.get(), partial(function, *args, **kwargs)
        result: Future[T] = Future()
        self._places.request(share).add_done_callback(lambda _: self._start(share, result, call))
        return result

    def _start(self, share: Share, result: Future[T], call: Callable[[], Any]) -> None:
        def work() -> None:
            try:
                if result.set_running_or_notify_cancel():
                    result.set_result(call())
            except BaseException as error:
                result.set_exception(error)
            finally:
                self._places.release(share)

        try:
            super().submit(work)
        except RuntimeError:  # the process is ending
            result.cancel()
