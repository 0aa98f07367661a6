"""The guarded way to a connection's service, whatever its protocol."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from django.conf import settings

from qadra.connections import addresses, kinds, oauth, store, turns, urls
from qadra.connections.secrets import Credentials, Scrubber
from qadra.core.errors import Forbidden, QadraError
from qadra.core.models import Connection

if TYPE_CHECKING:
    from qadra.connections.http import Client, Reply, Request

MAX_BYTES = 16_000_000


class ConnectionClient:
    """Reaches one connection's service: at a checked address, at its rate, with credentials that never come back."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.credentials = store.credentials(connection)
        self._tokens = oauth.TokenSource(connection, self.credentials) if self.credentials.oauth else None

    @property
    def name(self) -> str:
        return self.connection.name

    @property
    def url(self) -> str:
        """The connection's whole URL, for a protocol other than HTTP. It holds any password, so never show it."""
        return self.credentials.url

    @property
    def options(self) -> Any:
        """The connection's options, as an instance of its kind's `options`."""
        return kinds.options_of(self.connection)

    async def send(self, request: "Request", *, max_bytes: int = MAX_BYTES) -> "Reply":
        """Send an HTTP request, whose URL may be relative to the connection's. Await it on the shared event loop."""
        await turns.wait(self.connection)
        try:
            sent = await self.authorized()
        except oauth.NotConnected:
            if request.method != "GET" or not self._tokens or await self._tokens.is_saved():
                raise
            # Nobody can connect it until it is saved, and the document that its kind needs for that is often public.
            return await self._send(request, max_bytes, self.credentials)
        reply = await self._send(request, max_bytes, sent)
        if self._tokens and self._refuses_the_token(request, reply):
            # In the same turn: a tool's time is running by now, and a wait could leave an unmade write unknown.
            return await self._send(request, max_bytes, await self.authorized(refused=sent))
        return reply

    async def _send(self, request: "Request", max_bytes: int, credentials: Credentials) -> "Reply":
        from qadra.connections import http  # aiohttp is slow to import

        with self.explaining_refusals():
            return await http.send(request, max_bytes=max_bytes, credentials=credentials)

    def _refuses_the_token(self, request: "Request", reply: "Reply") -> bool:
        """Return whether a reply is a 401 for the token. A write that was redirected first may have been made."""
        is_own_read = request.method in ("GET", "HEAD") and urls.same_service(reply.url, self.credentials.url)
        return reply.status == 401 and (is_own_read or not reply.was_redirected)

    @contextmanager
    def explaining_refusals(self) -> Iterator[None]:
        """Reword a refused address for a tenant's admin. The usual advice, to add a connection, is no help to them."""
        from qadra.connections import http

        try:
            yield
        except http.PrivateAddress as error:
            if not self.credentials.is_trusted:
                error.message = addresses.only_for_the_administrator(error.host)
            raise

    async def authorized(self, *, refused: Credentials | None = None) -> Credentials:
        """Return the credentials for a call that is made now, with an OAuth token if the connection uses one.

        After a 401, give those that were `refused`, and the token is another.
        """
        if self._tokens:
            tokens = await self._tokens.current(refused=refused.access_token if refused else "")
            seen = self.credentials.other_tokens.union(tokens.secrets())
            self.credentials = replace(self.credentials, access_token=tokens.access, other_tokens=seen)
        return self.credentials

    def open_pool(self, *, unix_socket: str = "", tls: ssl.SSLContext | bool = True) -> "Client":
        """Return a pool of sockets for the connection's origin, for a protocol that `send` cannot carry. Close it."""
        from qadra.connections import http

        _, host, port = urls.origin(self.credentials.url)
        allowed = settings.QADRA_HTTP_ALLOW
        if unix_socket:
            self.require_trusted("a socket")
        is_free = self.credentials.is_trusted or addresses.host_is_listed(host or "", port, allowed)
        return http.Client(None if is_free else allowed, unix_socket=unix_socket, tls=tls, connect_seconds=10)

    def require_trusted(self, named: str) -> None:
        """Refuse something of this machine, such as "a file", unless the system administrator made the connection."""
        if not self.credentials.is_trusted:
            raise Forbidden(f'the connection "{self.name}" names {named}, which only the system administrator\'s may')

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
