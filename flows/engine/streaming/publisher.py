"""Telling viewers that there is more to read, and passing them a model's tokens.

Nothing here is relied on. A viewer reads the journal itself, and looks again every so often in any case.
"""

import asyncio
import logging
import threading
import time
from dataclasses import dataclass, field
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings

from flows.engine.streaming import subscribers
from flows.engine.streaming.subscribers import TextDelta
from qadra.core import eventloop

log = logging.getLogger(__name__)

COALESCE_SECONDS = 0.02
ANNOUNCE_SECONDS = 0.1
"""The least time between two messages that say only that one execution has more events. Each costs both ends time."""
SEND_TIMEOUT = 2.0


@dataclass
class _Update:
    tokens: list[TextDelta] = field(default_factory=list)
    at_rest: bool = False


_outbox: dict[UUID, _Update] = {}
_in_flight: dict[UUID, _Update] = {}
_sent_at: dict[UUID, float] = {}
_outbox_lock = threading.Lock()
_is_sending = False
_send_lock = asyncio.Lock()


def announce(execution_id: UUID, *, at_rest: bool = False) -> None:
    """Tell viewers that an execution has new events. `at_rest` says that it has ended or paused."""
    if at_rest or execution_id not in _outbox:
        _post(execution_id, [], at_rest)


def stream(execution_id: UUID, token: TextDelta) -> None:
    _post(execution_id, [token], False)


async def flush_tokens(execution_id: UUID) -> None:
    """Send pending tokens now, so that they reach a viewer before the event that completes their node."""
    if any(update.tokens for box in (_outbox, _in_flight) if (update := box.get(execution_id))):
        await _send_outbox()


def _post(execution_id: UUID, tokens: list[TextDelta], at_rest: bool) -> None:
    global _is_sending
    if settings.REDIS_URL or subscribers.has_subscribers(execution_id):
        with _outbox_lock:
            update = _outbox.setdefault(execution_id, _Update())
            update.tokens += tokens
            update.at_rest |= at_rest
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
    async with _send_lock:
        with _outbox_lock:
            _take_due()
        try:
            async with asyncio.timeout(SEND_TIMEOUT):
                await _send(_in_flight)
        except Exception as error:
            log.debug("cannot reach the channel layer: %r", error)
        finally:
            _in_flight.clear()


def _take_due() -> None:
    now = time.monotonic()
    for execution_id in [each for each, at in _sent_at.items() if now - at >= ANNOUNCE_SECONDS]:
        del _sent_at[execution_id]
    for execution_id, update in list(_outbox.items()):
        if update.tokens or update.at_rest or execution_id not in _sent_at:
            _in_flight[execution_id], _sent_at[execution_id] = _outbox.pop(execution_id), now


async def _send(updates: dict[UUID, _Update]) -> None:
    """Send tokens to each execution's viewers, and one message about all the others to every process that has any."""
    if not settings.REDIS_URL:
        # Channels' in-memory layer cannot wake a receiver on another loop, so in one process we go straight to it.
        for execution_id, update in updates.items():
            subscribers.notify(execution_id, update.tokens, at_rest=update.at_rest)
        return
    for execution_id, update in updates.items():
        if update.tokens:
            message = {"type": "more", "id": str(execution_id), "tokens": update.tokens, "rests": update.at_rest}
            await get_channel_layer().group_send(subscribers.group(execution_id), message)
    if rests := {execution_id.hex: update.at_rest for execution_id, update in updates.items() if not update.tokens}:
        await get_channel_layer().group_send(subscribers.EVERYONE, {"type": "many", "rests": rests})
