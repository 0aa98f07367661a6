"""The guarded way to a connection's service, whatever its protocol."""

import socket
import ssl
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from django.conf import settings

from qadra.connections import addresses, kinds, store, turns
from qadra.connections.secrets import Scrubber
from qadra.core.errors import Forbidden, QadraError
from qadra.core.models import Connection

if TYPE_CHECKING:
    from qadra.connections.http import Reply, Request

MAX_BYTES = 16_000_000


class ConnectionClient:
    """Reaches one connection's service: at a checked address, at its rate, with credentials that never come back."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.credentials = store.credentials(connection)

    @property
    def name(self) -> str:
        return self.connection.name

    @property
    def options(self) -> Any:
        """The connection's options, as an instance of its kind's `options`."""
        return kinds.options_of(self.connection)

    async def send(self, request: "Request", *, max_bytes: int = MAX_BYTES) -> "Reply":
        """Send an HTTP request, whose URL may be relative to the connection's. Await it on the shared event loop."""
        from qadra.connections import http  # aiohttp is slow to import

        await turns.wait(self.connection)
        return await http.send(request, max_bytes=max_bytes, credentials=self.credentials)

    def scrub(self, text: str) -> str:
        """Return what the service said, without the connection's secrets."""
        return Scrubber(self.credentials).text(text)

    def checked_addresses(self, port: int) -> list[str]:
        """Look up the connection's host, and return its addresses. This blocks.

        It is for a protocol other than HTTP. Connect to one of these and not to the name, whose next lookup could give
        an address that was never checked.
        """
        host, allowed = urlsplit(self.credentials.url).hostname or "", settings.QADRA_HTTP_ALLOW
        try:
            found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except (OSError, UnicodeError) as error:
            raise QadraError(f"cannot look up {host}: {error}") from None
        if self.credentials.is_trusted or addresses.host_is_listed(host, port, allowed):
            return found
        if public := [address for address in found if addresses.is_allowed(address, allowed)]:
            return public
        raise Forbidden(addresses.only_for_the_administrator(host))

    def tls_context(self) -> ssl.SSLContext:
        """Return TLS settings that check the server's certificate, against the URL's `ca` file if it has one."""
        files = dict(parse_qsl(urlsplit(self.credentials.url).query)) if self.credentials.is_trusted else {}
        try:
            return ssl.create_default_context(cafile=files.get("ca"))
        except OSError as error:
            raise QadraError(f'the connection "{self.name}" names a file that cannot be used: {error}') from None
