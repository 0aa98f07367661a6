"""Daphne with a limit on request bodies. Importing Daphne installs Twisted's reactor, so only `serve` imports this."""

import asyncio
import socket
from typing import Any

import daphne.server
from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings

from qadra.core import correlation
from qadra.web.api.errors import envelope

LINGER_SECONDS = 10


class BoundedRequest(WebRequest):
    """A request whose size is checked as it arrives, since Daphne buffers a whole body before Django sees it."""

    _received, _is_refused = 0, False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "parsePOSTFormSubmission": False})  # Django parses forms itself

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        is_upload = (self.getHeader("content-type") or "").lower().startswith("multipart/")
        self._limit = settings.QADRA_MAX_UPLOAD_BYTES if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if (length or 0) > self._limit:
            self.requestHeaders.removeHeader("expect")
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > self._limit and not self._is_refused:
            self._refuse()
        if not self._is_refused:
            super().handleContentChunk(data)

    def process(self) -> Any:
        if self._is_refused:
            return self.channel.loseConnection()
        if self._received:  # Django reads a chunked body, which has no length, as empty
            self.requestHeaders.setRawHeaders("content-length", [str(self._received)])
        return super().process()

    def _refuse(self) -> None:
        """Reply 413. The rest of the body is read and dropped for a while, as most clients read only after sending."""
        self._is_refused = True
        raw = (self.requestHeaders.getRawHeaders(name, [b""])[0] for name in (b"x-request-id", b"x-correlation-id"))
        with correlation.within(ids := correlation.RequestIds.new(*(value.decode("latin-1") for value in raw))):
            reply = envelope(413, "too_large", f"the request's body is larger than {self._limit:,} bytes")
        reply["Content-Length"], reply["Connection"] = len(reply.content), "close"
        reply["X-Request-ID"], reply["X-Correlation-ID"] = ids.request_id, ids.correlation_id
        self.channel.write(b"HTTP/1.1 413 Content Too Large\r\n" + reply.serialize())
        asyncio.get_running_loop().call_later(LINGER_SECONDS, self.channel.loseConnection)


class Factory(HTTPFactory):
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = BoundedRequest
        return protocol


class Server(daphne.server.Server):
    def listen_success(self, port: Any) -> None:
        # Accepted sockets inherit this. Without it, a stream's second chunk waits 40 ms for an acknowledgement.
        port.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Daphne listens before it starts the reactor, so its own factory has accepted no connection yet.
        port.factory = Factory(self)
        port.factory.doStart()
        super().listen_success(port)
