"""Server-sent events."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from django.http import StreamingHttpResponse
from rest_framework.request import Request

from qadra.core import db, jsonvalues
from qadra.web.accounts.recheck import Batches, Recheck
from qadra.web.api.formats import EventStreamRenderer

KEEP_ALIVE_SECONDS = 15

Framer = Callable[[dict[str, Any]], str]
"""A function that gives the text of a message's frame, for a protocol that is not Qadra's own."""


def is_wanted(request: Request) -> bool:
    return EventStreamRenderer.media_type in request.headers.get("Accept", "")


def respond(
    recheck: Recheck, batches: Batches, *, frame: Framer | None = None, keep_alive_seconds: float | None = None
) -> StreamingHttpResponse:
    """Return a response that streams these messages. Each has an `event`, and a `seq` if a client can resume there."""
    db.release()  # or the request would keep its connection for as long as the stream lasts
    headers = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
    silence = KEEP_ALIVE_SECONDS if keep_alive_seconds is None else keep_alive_seconds
    frames = _frames(recheck.stream(batches), frame or _frame, silence)
    return StreamingHttpResponse(frames, EventStreamRenderer.media_type, headers=headers)


async def _frames(batches: Batches, frame: Framer, keep_alive_seconds: float) -> AsyncIterator[str]:
    sent = -float("inf")  # the headers wait for the first chunk
    async with aclosing(batches):
        async for batch in batches:
            if batch or time.monotonic() - sent > keep_alive_seconds:
                yield "".join(map(frame, batch)) or ":\n\n"
                sent = time.monotonic()


# JSON leaves these unescaped, and some clients split lines at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def data_frame(value: Any) -> str:
    """Return a frame whose data is this value as JSON."""
    data = jsonvalues.dumps(value)
    return f"data: {data if data.isascii() else data.translate(_LINE_BREAKS)}\n\n"


def _frame(message: dict[str, Any]) -> str:
    resume_at = f"id: {message['seq']}\n" if "seq" in message else ""
    return f"{resume_at}event: {message['event']}\n{data_frame(message)}"
