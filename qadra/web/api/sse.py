"""Server-sent events."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from django.http import StreamingHttpResponse
from rest_framework.request import Request

from qadra.core import db, jsonvalues
from qadra.web.accounts.recheck import Batches, Recheck
from qadra.web.api.formats import EventStreamRenderer

KEEP_ALIVE_SECONDS = 15


def is_wanted(request: Request) -> bool:
    return EventStreamRenderer.media_type in request.headers.get("Accept", "")


def respond(recheck: Recheck, batches: Batches) -> StreamingHttpResponse:
    """Return a response that streams these messages. Each has an `event`, and a `seq` if a client can resume there."""
    db.release()  # or the request would keep its connection for as long as the stream lasts
    headers = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(_frames(recheck.stream(batches)), EventStreamRenderer.media_type, headers=headers)


async def _frames(batches: Batches) -> AsyncIterator[str]:
    sent = -float("inf")  # the headers wait for the first chunk
    async with aclosing(batches):
        async for batch in batches:
            if batch or time.monotonic() - sent > KEEP_ALIVE_SECONDS:
                yield "".join(map(_frame, batch)) or ":\n\n"
                sent = time.monotonic()


# JSON leaves these unescaped, and some clients split lines at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _frame(message: dict[str, Any]) -> str:
    data = jsonvalues.dumps(message)
    resume_at = f"id: {message['seq']}\n" if "seq" in message else ""
    return f"{resume_at}event: {message['event']}\ndata: {data if data.isascii() else data.translate(_LINE_BREAKS)}\n\n"
