"""Replying with a list that may be too large to hold in memory."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from rest_framework.renderers import JSONRenderer

from qadra.core import db, readers
from qadra.core.fairness import Share
from qadra.core.parts import PART_BYTES
from qadra.web.accounts.recheck import Recheck

Parts = Iterable[Sequence[dict[str, Any]]]


def respond(recheck: Recheck, parts: Parts, next_link: str | None) -> HttpResponseBase:
    """Return `{results, next}`. A long list is streamed, and each part is read once the client has taken the last."""
    pieces, opening = _pieces(parts, next_link), b""
    for piece in pieces:
        opening += piece
        if len(opening) > PART_BYTES:
            db.release()  # or the request would keep its connection for as long as the client takes
            return StreamingHttpResponse(_streamed(recheck, opening, pieces), JSONRenderer.media_type)
    return HttpResponse(opening, JSONRenderer.media_type)


def _pieces(parts: Parts, next_link: str | None) -> Iterator[bytes]:
    render, comma = JSONRenderer().render, b""
    yield b'{"results":['
    for part in filter(None, parts):
        yield comma + render(part)[1:-1]
        comma = b","
    yield b"]," + render({"next": next_link})[1:]


async def _streamed(recheck: Recheck, piece: bytes, pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    def read() -> bytes:
        if refusal := recheck.check():
            raise refusal  # the status has been sent, so the reply can only break off
        return next(pieces, b"")

    while piece:
        yield piece
        piece = await readers.run(Share(recheck.actor.tenant.id), read)
