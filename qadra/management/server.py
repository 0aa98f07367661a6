"""Daphne with a limit on request bodies. Importing Daphne installs Twisted's reactor, so only `serve` imports this."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import Any

import daphne.server
from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings

from qadra.core import correlation, outages
from qadra.core.errors import QadraError
from qadra.core.storage import FileTooLarge
from qadra.management import backpressure
from qadra.web.api.errors import error_response

LINGER_SECONDS = 10


class BoundedRequest(WebRequest):
    """A request whose size is checked as it arrives, since Daphne buffers a whole body before Django sees it."""

    content: Any
    _received, _is_refused = 0, False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "parsePOSTFormSubmission": False})  # Django parses forms itself

    def gotLength(self, length: int | None) -> None:
        with self._spooling():
            super().gotLength(length)
        is_upload = (self.getHeader("content-type") or "").lower().startswith("multipart/")
        self._limit = settings.QADRA_MAX_UPLOAD_BYTES if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if (length or 0) > self._limit:
            self.requestHeaders.removeHeader("expect")
            self._refuse(self._too_large())

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > self._limit:
            self._refuse(self._too_large())
        if not self._is_refused:
            with self._spooling():
                super().handleContentChunk(data)
                self.content.flush()

    def process(self) -> Any:
        if self._is_refused:
            return self.channel.loseConnection()
        if self._received:  # Django reads a chunked body, which has no length, as empty
            self.requestHeaders.setRawHeaders("content-length", [str(self._received)])
        return super().process()

    def handle_exception(self, exception: BaseException) -> None:
        if self.startedWriting:  # a stream that breaks off must not look whole
            self.transport.abortConnection()
        else:
            super().handle_exception(exception)

    @contextmanager
    def _spooling(self) -> Iterator[None]:
        """Twisted keeps a large body in a temporary file."""
        try:
            yield
        except OSError as error:
            if (outage := outages.behind(error)) is None:
                raise
            self._refuse(outage)

    def _too_large(self) -> QadraError:
        return FileTooLarge(f"the request's body is larger than {self._limit:,} bytes")

    def _refuse(self, error: QadraError) -> None:
        """Reply now. The rest of the body is read and dropped for a while, as most clients read only after sending."""
        if self._is_refused:
            return
        self._is_refused, spooled, self.content = True, self.content, BytesIO()
        if spooled:
            with suppress(OSError):
                spooled.close()
        raw = (self.requestHeaders.getRawHeaders(name, [b""])[0] for name in (b"x-request-id", b"x-correlation-id"))
        with correlation.within(ids := correlation.RequestIds.new(*(value.decode("latin-1") for value in raw))):
            reply = error_response(error)
        reply["Content-Length"], reply["Connection"] = len(reply.content), "close"
        reply["X-Request-ID"], reply["X-Correlation-ID"] = ids.request_id, ids.correlation_id
        self.channel.write(f"HTTP/1.1 {reply.status_code} {reply.reason_phrase}\r\n".encode() + reply.serialize())
        asyncio.get_running_loop().call_later(LINGER_SECONDS, self.channel.loseConnection)


class Factory(HTTPFactory):
    def log(self, request: Any) -> None:
        """Format no line for Twisted's access log, which goes nowhere. The middleware writes each request's."""

    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = BoundedRequest
        return protocol


class Server(daphne.server.Server):
    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        if message["type"] == "websocket.send" and message.get("text"):
            await backpressure.send_text(protocol, message["text"])
            return
        await super().handle_reply(protocol, message)
        # Only a stream waits. A reply of known length is in memory already, and may still hold a database connection.
        if message.get("more_body") and not protocol.responseHeaders.hasHeader("content-length"):
            await backpressure.drain(protocol.transport)

    def listen_success(self, port: Any) -> None:
        # Accepted sockets inherit this. Without it, a stream's second chunk waits 40 ms for an acknowledgement.
        port.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Daphne listens before it starts the reactor, so its own factory has accepted no connection yet.
        port.factory = Factory(self)
        port.factory.doStart()
        super().listen_success(port)
