"""Sending no faster than a client reads. Daphne itself keeps in memory whatever a client has not yet taken."""

import asyncio
from typing import Any

from daphne.ws_protocol import WebSocketProtocol

FRAME_BYTES = 64 * 1024
STALLED_SECONDS = 300
"""A client that takes nothing for this long is disconnected."""

_CONTINUATION, _TEXT = 0, 1


class _Drained(asyncio.Event):
    """A Twisted producer that is set once the connection's buffer has emptied, or the connection is lost."""

    def pauseProducing(self) -> None:
        self.clear()

    def resumeProducing(self) -> None:
        self.set()

    def stopProducing(self) -> None:
        self.set()


async def drain(transport: Any) -> None:
    """Wait while a connection's buffer is full."""
    if not (transport and transport.connected and transport.producerPaused):
        return
    # The HTTP channel stays the transport's producer after an upgrade to a WebSocket, and passes its signals on.
    channel, drained = transport.producer, _Drained()
    channel.registerProducer(drained, True)
    try:
        async with asyncio.timeout(STALLED_SECONDS):
            await drained.wait()
    except TimeoutError:
        transport.abortConnection()
    finally:
        channel.unregisterProducer()


async def send_text(socket: WebSocketProtocol, text: str) -> None:
    """Send a message of any size. Daphne's limit of 1 MiB is for what clients send, yet it would refuse this too.

    A large one goes in several frames, so that a ping can pass between them and is still answered in time.
    """
    payload = text.encode()
    for start in range(0, len(payload), FRAME_BYTES):
        if socket.state != socket.STATE_OPEN:
            return
        end = start + FRAME_BYTES
        socket.sendFrame(_CONTINUATION if start else _TEXT, payload[start:end], fin=end >= len(payload))
        await drain(socket.transport)
