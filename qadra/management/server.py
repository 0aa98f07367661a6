"""Importing Daphne installs Twisted's reactor, so only `serve` imports this."""

import socket
from typing import Any

import daphne.server


class Server(daphne.server.Server):
    def listen_success(self, port: Any) -> None:
        # Accepted sockets inherit this. Without it, a stream's second chunk waits 40 ms for an acknowledgement.
        port.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().listen_success(port)
