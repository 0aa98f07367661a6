"""The viewers of executions in this process. With Redis, one channel receives the messages for all of them."""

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
EVERYONE = "executions"
"""The group that is told which executions have new events."""


class TextDelta(NamedTuple):
    node_id: str
    text: str
    after: int
    """The `seq` of the last event that was committed before the token. The token is shown after that event."""
    is_of_call: bool = False
    """Whether a recorded call streamed it."""


class Subscription:
    def __init__(self, *, only_at_rest: bool) -> None:
        self.tokens: deque[TextDelta] = deque(maxlen=100_000)
        self.only_at_rest = only_at_rest
        self.loop = asyncio.get_running_loop()
        self._has_updates = asyncio.Event()

    def deliver(self, tokens: Sequence[TextDelta]) -> None:
        self.tokens.extend(tokens)
        self._has_updates.set()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._has_updates.wait()
        self._has_updates.clear()


_subscriptions: dict[UUID, tuple[Subscription, ...]] = {}
_lock = threading.Lock()
_changed: asyncio.Queue[UUID] = asyncio.Queue()
"""Executions that have gained their first viewer here, or lost their last."""


@contextmanager
def subscribe(execution_id: UUID, *, only_at_rest: bool = False) -> Iterator[Subscription]:
    subscription = Subscription(only_at_rest=only_at_rest)
    with _lock:
        _store(execution_id, (*_subscriptions.get(execution_id, ()), subscription))
    try:
        yield subscription
    finally:
        with _lock:
            _store(execution_id, tuple(other for other in _subscriptions[execution_id] if other is not subscription))


def has_subscribers(execution_id: UUID) -> bool:
    return execution_id in _subscriptions


def notify(execution_id: UUID, tokens: Sequence[TextDelta], *, at_rest: bool) -> None:
    for subscription in _subscriptions.get(execution_id, ()):
        if at_rest or not subscription.only_at_rest:
            with suppress(RuntimeError):  # its loop has just closed
                subscription.loop.call_soon_threadsafe(subscription.deliver, tokens)


def group(execution_id: UUID) -> str:
    return f"execution.{execution_id}"


def _store(execution_id: UUID, subscriptions: tuple[Subscription, ...]) -> None:
    was_watched = _subscriptions.pop(execution_id) if not subscriptions else execution_id in _subscriptions
    if subscriptions:
        _subscriptions[execution_id] = subscriptions
    if settings.REDIS_URL and not (subscriptions and was_watched):
        _listener()
        eventloop.loop().call_soon_threadsafe(_changed.put_nowait, execution_id)


@cache
def _listener() -> object:
    return eventloop.submit(_listen())


async def _listen() -> None:
    """Receive from the channel layer for ever. A layer with no subscription would sleep for 100 ms at a time."""
    layer = get_channel_layer()
    while True:
        try:
            channel = await layer.new_channel()
            await layer.group_add(EVERYONE, channel)
            break
        except Exception as error:
            await _back_off(error)
    await asyncio.gather(_receive(channel), _join_and_leave(channel))


async def _receive(channel: str) -> None:
    while True:
        try:
            message = await get_channel_layer().receive(channel)
            if "tokens" in message:
                tokens = [TextDelta(*token) for token in message["tokens"]]
                notify(UUID(message["id"]), tokens, at_rest=message["rests"])
            elif _subscriptions:
                for execution_id, at_rest in message["rests"].items():
                    notify(UUID(execution_id), [], at_rest=at_rest)
        except Exception:
            log.exception("the channel layer's receiver failed, and will try again")
            await asyncio.sleep(RETRY_SECONDS)


async def _join_and_leave(channel: str) -> None:
    layer, joined = get_channel_layer(), set()
    while True:
        execution_id = await _changed.get()
        try:
            if has_subscribers(execution_id):
                joined.add(execution_id)
                await layer.group_add(group(execution_id), channel)
                notify(execution_id, [], at_rest=True)  # in case something happened before the group was joined
            elif execution_id in joined:
                joined.remove(execution_id)
                await layer.group_discard(group(execution_id), channel)
        except Exception as error:
            _changed.put_nowait(execution_id)
            await _back_off(error)


async def _back_off(error: Exception) -> None:
    log.debug("cannot reach the channel layer: %r", error)
    await asyncio.sleep(RETRY_SECONDS)
