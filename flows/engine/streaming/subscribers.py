"""Those in this process who watch an execution. With Redis, one channel for the whole process hears for them all."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings

from qadra.core import eventloop

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0


class Token(NamedTuple):
    node_id: str
    text: str
    after: int
    """The `seq` that its node's start was committed by."""


class Watch:
    def __init__(self, *, only_rests: bool) -> None:
        self.tokens: deque[Token] = deque(maxlen=100_000)
        self.only_rests = only_rests
        self.loop = asyncio.get_running_loop()
        self._has_news = asyncio.Event()

    def hear(self, tokens: Sequence[Token]) -> None:
        self.tokens.extend(tokens)
        self._has_news.set()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._has_news.wait()
        self._has_news.clear()


_watches: dict[UUID, tuple[Watch, ...]] = {}
_lock = threading.Lock()
_changed: asyncio.Queue[UUID] = asyncio.Queue()
"""Executions that have gained their first viewer here, or lost their last."""


@contextmanager
def watching(execution_id: UUID, *, only_rests: bool = False) -> Iterator[Watch]:
    watch = Watch(only_rests=only_rests)
    with _lock:
        _set(execution_id, (*_watches.get(execution_id, ()), watch))
    try:
        yield watch
    finally:
        with _lock:
            _set(execution_id, tuple(other for other in _watches[execution_id] if other is not watch))


def are_watching(execution_id: UUID) -> bool:
    return execution_id in _watches


def tell(execution_id: UUID, tokens: Sequence[Token], *, rests: bool) -> None:
    for watch in _watches.get(execution_id, ()):
        if rests or not watch.only_rests:
            with suppress(RuntimeError):  # its loop has just closed
                watch.loop.call_soon_threadsafe(watch.hear, tokens)


def group(execution_id: UUID) -> str:
    return f"execution.{execution_id}"


def _set(execution_id: UUID, watches: tuple[Watch, ...]) -> None:
    was_watched = _watches.pop(execution_id) if not watches else execution_id in _watches
    if watches:
        _watches[execution_id] = watches
    if settings.REDIS_URL and not (watches and was_watched):
        _listener()
        eventloop.loop().call_soon_threadsafe(_changed.put_nowait, execution_id)


@cache
def _listener() -> object:
    return eventloop.submit(_listen())


async def _listen() -> None:
    """The channel stays open, because a layer with no subscription naps for 100 ms at a time."""
    layer = get_channel_layer()
    while True:
        try:
            channel = await layer.new_channel()
            break
        except Exception as error:
            await _unreachable(error)
    await asyncio.gather(_receive(channel), _join_and_leave(channel))


async def _receive(channel: str) -> None:
    while True:
        message = await get_channel_layer().receive(channel)
        tell(UUID(message["id"]), [Token(*token) for token in message["tokens"]], rests=message["rests"])


async def _join_and_leave(channel: str) -> None:
    layer, joined = get_channel_layer(), set()
    while True:
        execution_id = await _changed.get()
        try:
            if are_watching(execution_id):
                joined.add(execution_id)
                await layer.group_add(group(execution_id), channel)
                tell(execution_id, [], rests=True)  # of whatever came before it listened
            elif execution_id in joined:
                joined.remove(execution_id)
                await layer.group_discard(group(execution_id), channel)
        except Exception as error:
            _changed.put_nowait(execution_id)
            await _unreachable(error)


async def _unreachable(error: Exception) -> None:
    log.debug("cannot reach the channel layer: %r", error)
    await asyncio.sleep(RETRY_SECONDS)
