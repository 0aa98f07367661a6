"""Telling viewers that there is more to read, and passing them a model's tokens.

Nothing here is relied on. A viewer reads the journal itself, and looks again every so often in any case.
"""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings

from qadra.core import eventloop

log = logging.getLogger(__name__)

COALESCE_SECONDS = 0.02
PATIENCE = 2.0


class Token(NamedTuple):
    node_id: str
    text: str
    after: int
    """The `seq` that its node's start was committed by."""


_outbox: dict[UUID, list[Token]] = {}
_outbox_lock = threading.Lock()
_is_sending = False
_in_order = asyncio.Lock()
_viewers: dict[UUID, tuple["Watch", ...]] = {}


def announce(execution_id: UUID) -> None:
    if execution_id not in _outbox:
        _post(execution_id, [])


def stream(execution_id: UUID, token: Token) -> None:
    _post(execution_id, [token])


async def flush_tokens(execution_id: UUID) -> None:
    """So that a node's last tokens reach a viewer before the event that completes it does."""
    if _outbox.get(execution_id) or _in_order.locked():
        await _send_outbox()


def _post(execution_id: UUID, tokens: list[Token]) -> None:
    global _is_sending
    if settings.REDIS_URL or execution_id in _viewers:
        with _outbox_lock:
            _outbox.setdefault(execution_id, []).extend(tokens)
            if not _is_sending:
                _is_sending = True
                eventloop.submit(_keep_sending())


async def _keep_sending() -> None:
    global _is_sending
    while True:
        await _send_outbox()
        await asyncio.sleep(COALESCE_SECONDS)
        with _outbox_lock:
            if not _outbox:
                _is_sending = False
                return


async def _send_outbox() -> None:
    async with _in_order:
        with _outbox_lock:
            batch = dict(_outbox)
            _outbox.clear()
        try:
            async with asyncio.timeout(PATIENCE):
                for execution_id, tokens in batch.items():
                    await _send(execution_id, tokens)
        except Exception as error:
            log.debug("cannot reach the channel layer: %r", error)


async def _send(execution_id: UUID, tokens: list[Token]) -> None:
    if settings.REDIS_URL:
        message = {"type": "more", "tokens": [list(token) for token in tokens]}
        await get_channel_layer().group_send(_group(execution_id), message)
        return
    # Channels' in-memory layer cannot wake a receiver on another loop, so in one process we go straight to it.
    for watch in _viewers.get(execution_id, ()):
        with suppress(RuntimeError):  # its loop has just closed
            watch.loop.call_soon_threadsafe(watch.hear, tokens)


def _group(execution_id: UUID) -> str:
    return f"execution.{execution_id}"


class Watch:
    def __init__(self) -> None:
        self.tokens: deque[Token] = deque(maxlen=100_000)
        self.has_news = asyncio.Event()
        self.loop = asyncio.get_running_loop()

    def hear(self, tokens: Iterable[Token]) -> None:
        self.tokens.extend(tokens)
        self.has_news.set()

    async def wait(self, seconds: float) -> bool:
        """Whether news came in that time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.has_news.wait()
        came = self.has_news.is_set()
        self.has_news.clear()
        return came


@asynccontextmanager
async def watching(execution_id: UUID) -> AsyncIterator[Watch]:
    watch = Watch()
    with _outbox_lock:
        _viewers[execution_id] = (*_viewers.get(execution_id, ()), watch)
    listener = asyncio.create_task(_listen(execution_id, watch)) if settings.REDIS_URL else None
    try:
        yield watch
    finally:
        if listener:
            listener.cancel()
        with _outbox_lock:
            _viewers[execution_id] = tuple(other for other in _viewers[execution_id] if other is not watch)
            if not _viewers[execution_id]:
                del _viewers[execution_id]


async def _listen(execution_id: UUID, watch: Watch) -> None:
    """One `receive` stays open for the whole watch, because cancelling it deletes the channel."""
    layer = get_channel_layer()
    while True:
        try:
            channel = await layer.new_channel()
            try:
                await layer.group_add(_group(execution_id), channel)
                watch.hear([])  # of what came before it listened
                while True:
                    watch.hear(Token(*token) for token in (await layer.receive(channel))["tokens"])
            finally:
                with suppress(Exception):
                    await layer.group_discard(_group(execution_id), channel)
        except Exception as error:
            log.debug("cannot reach the channel layer: %r", error)
            await asyncio.sleep(PATIENCE)
