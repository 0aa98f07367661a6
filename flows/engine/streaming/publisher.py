"""Telling viewers that there is more to read, and passing them a model's tokens.

Nothing here is relied on. A viewer reads the journal itself, and looks again every so often in any case.
"""

import asyncio
import logging
import threading
from dataclasses import dataclass, field
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings

from flows.engine.streaming import subscribers
from flows.engine.streaming.subscribers import TextDelta
from qadra.core import eventloop

log = logging.getLogger(__name__)

COALESCE_SECONDS = 0.02
PATIENCE = 2.0


@dataclass
class _News:
    tokens: list[TextDelta] = field(default_factory=list)
    rests: bool = False


_outbox: dict[UUID, _News] = {}
_on_its_way: dict[UUID, _News] = {}
_outbox_lock = threading.Lock()
_is_sending = False
_in_order = asyncio.Lock()


def announce(execution_id: UUID, *, rests: bool = False) -> None:
    """`rests`: it has ended or paused."""
    if rests or execution_id not in _outbox:
        _post(execution_id, [], rests)


def stream(execution_id: UUID, token: TextDelta) -> None:
    _post(execution_id, [token], False)


async def flush_tokens(execution_id: UUID) -> None:
    """So that a node's last tokens reach a viewer before the event that completes it does."""
    if any(news.tokens for box in (_outbox, _on_its_way) if (news := box.get(execution_id))):
        await _send_outbox()


def _post(execution_id: UUID, tokens: list[TextDelta], rests: bool) -> None:
    global _is_sending
    if settings.REDIS_URL or subscribers.has_subscribers(execution_id):
        with _outbox_lock:
            news = _outbox.setdefault(execution_id, _News())
            news.tokens += tokens
            news.rests |= rests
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
            _on_its_way.update(_outbox)
            _outbox.clear()
        try:
            async with asyncio.timeout(PATIENCE):
                for execution_id, news in _on_its_way.items():
                    await _send(execution_id, news)
        except Exception as error:
            log.debug("cannot reach the channel layer: %r", error)
        finally:
            _on_its_way.clear()


async def _send(execution_id: UUID, news: _News) -> None:
    if settings.REDIS_URL:
        message = {"type": "more", "id": str(execution_id), "tokens": news.tokens, "rests": news.rests}
        await get_channel_layer().group_send(subscribers.group(execution_id), message)
    else:
        # Channels' in-memory layer cannot wake a receiver on another loop, so in one process we go straight to it.
        subscribers.notify(execution_id, news.tokens, rests=news.rests)
