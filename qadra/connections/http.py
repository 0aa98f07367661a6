"""The one client for outbound HTTP: nodes, notices, web search, tools and models. Calls run on `eventloop`."""

import math
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import aiohttp
from django.conf import settings
from django.utils.http import parse_http_date
from multidict import CIMultiDict
from yarl import URL

from qadra.connections import Credentials, Scrubber, addresses, proxy, request_urls, sockets
from qadra.connections.redirects import note_other_origin
from qadra.connections.request_urls import same_origin
from qadra.connections.transient import MAX_ERROR_BYTES, MAX_ERROR_DEPTH, Unreachable
from qadra.core import charsets, computing, eventloop, fairness, jsonvalues, large_values
from qadra.core.errors import Forbidden, Invalid, QadraError
from qadra.core.jsonvalues import TooLarge

MAX_REDIRECTS = 10
MAX_RETRY_SECONDS = 24 * 3600
_REDIRECTS = (301, 302, 303, 307, 308)
_KEPT_ACROSS_ORIGINS = ("accept", "accept-language", "content-type", "idempotency-key", "user-agent")


@dataclass(frozen=True, kw_only=True)
class Request:
    url: str
    """Its path and query are sent byte for byte. Only what no URL may hold is escaped, such as a space."""
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    query: Sequence[tuple[str, str]] = ()
    body: bytes | None = None
    follows_redirects: bool = True
    encoding: str = ""
    """The encoding in which to read the reply, whatever it says."""
    may_resend: bool = False
    """Lets a PUT or a DELETE be sent a second time, as a GET is, if the connection closes before a reply comes."""


@dataclass(frozen=True, kw_only=True)
class Reply:
    status: int
    headers: dict[str, str]
    """The header names are in lower case."""
    content_type: str
    charset: str
    body: bytes
    url: str = ""
    """Where the reply came from, after any redirects. It lacks the parameters that a connection adds."""
    was_redirected: bool = False
    is_mislabelled: bool = False
    """Whether the body is known not to be in `charset`, even if it can be read so."""
    is_redacted: bool = False
    """Whether a secret was taken out of the body."""

    def text(self) -> str:
        """Return the body as text, or raise `Undecodable`."""
        if not self.body:
            return ""
        if (text := self._decoded()) is None:
            if charsets.codec(self.charset) is None:
                raise charsets.Undecodable(f'the reply is in the unknown character set "{self.charset[:40]}"')
            raise charsets.Undecodable(f"the reply is not {self.charset} text")
        return jsonvalues.clean_text(text)

    def _decoded(self) -> str | None:
        return None if self.is_mislabelled else charsets.decode(self.body, self.charset, allows_nul=True)

    def excerpt(self, length: int = 500) -> str:
        """Return the start of the body, for a message. It never fails: U+FFFD stands for what is not text."""
        start = self.body[: 4 * length + 4].decode(charsets.codec(self.charset) or "utf-8", errors="replace")
        return jsonvalues.clean_text(start.removeprefix("\ufeff")[:length])

    def details(self) -> dict[str, Any]:
        """Return the `details` of an error about this reply: its status, and its body as JSON or else as text."""
        if len(self.body) <= MAX_ERROR_BYTES and self.is_json:
            with suppress(Invalid):
                body = jsonvalues.loads(self.excerpt(MAX_ERROR_BYTES), max_depth=MAX_ERROR_DEPTH)
                return {"status": self.status, "body": body}
        return {"status": self.status, "body": self.excerpt(MAX_ERROR_BYTES)}

    @property
    def is_json(self) -> bool:
        return self.content_type.endswith(("/json", "+json"))

    def retry_at(self) -> datetime | None:
        """Return the time that `Retry-After` gives, as seconds or as a date, but no later than a day from now."""
        given, now = self.headers.get("retry-after", "").strip(), datetime.now(UTC)
        try:
            seconds = parse_http_date(given) - now.timestamp() if " " in given else math.ceil(float(given))
        except (ValueError, OverflowError):
            return None
        return now + timedelta(seconds=max(min(seconds, MAX_RETRY_SECONDS), 0))

    def scrubbed(self, scrubber: Scrubber) -> "Reply":
        """Return the reply without a connection's secrets, which must never reach state."""
        charset = scrubber.text(self.charset)
        reply = replace(self, headers=scrubber.value(self.headers), url=scrubber.text(self.url), charset=charset)
        text = self._decoded()
        if text is not None and (cleaned := scrubber.document(text)) != text:
            reply = replace(reply, body=cleaned.encode(errors="replace"), charset="utf-8", is_redacted=True)
        # Whoever chooses the encoding must not get a secret in a form that can be turned back.
        for charset in ("utf-8", "latin-1"):
            other = reply.body.replace(b"\0", b"").decode(charset, errors="replace")
            if other != text and (cleaned := scrubber.document(other)) != other:
                reply = replace(reply, body=cleaned.encode(), is_mislabelled=True, is_redacted=True)
        return reply


class ConnectFailed(Unreachable):
    """No connection could be made, so nothing was sent."""

    def __init__(self, url: URL, cause: object) -> None:
        super().__init__(f"cannot connect to {url.host_port_subcomponent}: {cause}")
        self.cause = cause


class NoReply(Unreachable):
    """No reply came, but the request may have arrived. aiohttp's message is left out: its URL may hold a key."""

    def __init__(self, url: URL, error: Exception) -> None:
        self.cause = type(error).__name__
        super().__init__(f"the request to {url.host_port_subcomponent} failed: {self.cause}")


class PrivateAddress(Forbidden):
    def __init__(self, url: URL) -> None:
        self.host = url.host_port_subcomponent or ""
        super().__init__(
            f"{self.host} is a private, loopback or link-local address; "
            "add a connection for it, or list it in QADRA_HTTP_ALLOW"
        )


class Client:
    """A pool of sockets. It reaches public addresses and those in `allowed`, or any address if that is None.

    Use `send`, unless a connection needs a socket file, its own TLS settings or a streamed reply.
    It goes through QADRA_HTTP_PROXY where that applies.
    """

    def __init__(
        self,
        allowed: Sequence[str] | None,
        *,
        unix_socket: str = "",
        tls: ssl.SSLContext | bool = True,
        connect_seconds: float = 30,
    ) -> None:
        def checked_socket(address_info: Any) -> socket.socket:
            """Open a socket if the address is allowed. The name is already resolved, so no DNS answer can slip past."""
            family, kind, protocol, _, (address, *_) = address_info
            if not (allowed is None or addresses.is_allowed(address, allowed)):
                raise _AddressRefused(0, "refused")
            return socket.socket(family, kind, protocol)

        unix = aiohttp.UnixConnector(unix_socket) if unix_socket else None
        self._allowed, self._is_unix = allowed, bool(unix)
        self._session = aiohttp.ClientSession(
            connector=unix or aiohttp.TCPConnector(limit=0, ssl=tls, socket_factory=checked_socket),
            max_field_size=100_000,  # a gateway's cookies can pass the default of 8 KB
            cookie_jar=aiohttp.DummyCookieJar(),  # tenants share a client
            headers={"User-Agent": "Qadra"},
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=connect_seconds),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def open(
        self, method: str, url: URL, headers: Any, body: bytes | None, *, may_resend: bool = False
    ) -> aiohttp.ClientResponse:
        """Send one request, and follow no redirect. Read the response with `chunks`, and then release it."""
        session, through = self._session, None
        if not self._is_unix and proxy.is_used_for(url):
            through = settings.QADRA_HTTP_PROXY
            if self._allowed is not None:
                if not await proxy.leads_to_allowed(url, self._allowed):
                    raise PrivateAddress(url)
                session = _shared_client(None)._session  # the proxy's own address is usually a private one
        once = (_sent_once,) if method in ("PUT", "DELETE") and not may_resend else ()
        await sockets.places().acquire(share := fairness.current.get())
        with ExitStack() as place, _translate_errors(url):
            place.callback(sockets.places().release, share)
            response = await session.request(
                method, url, headers=headers, data=body, allow_redirects=False, proxy=through, middlewares=once
            )
            if response.connection:  # or else the whole reply has come already
                response.connection.add_callback(place.pop_all().close)
            return response

    async def exchange(self, method: str, url: URL, headers: Any, body: bytes | None, max_bytes: int) -> Reply:
        return await _read(await self.open(method, url, headers, body), max_bytes)


async def _read(response: aiohttp.ClientResponse, max_bytes: int, encoding: str = "") -> Reply:
    parts, size = [], 0
    async with response:
        async for chunk in chunks(response, max_bytes):
            parts.append(chunk)
            if size < large_values.LARGE_BYTES:
                await large_values.wait_for_room(large_values.READING, size := size + len(chunk))
    body = b"".join(parts)
    del parts
    return await computing.off_loop_if_large(body, _as_reply, response, body, encoding)


def _as_reply(response: aiohttp.ClientResponse, body: bytes, encoding: str) -> Reply:
    charset = encoding or charsets.declared(body, response.content_type, response.charset)
    return Reply(
        status=response.status,
        headers={name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers},
        content_type=response.content_type,
        charset=charset,
        body=body,
        is_mislabelled=not encoding and charsets.is_doubtful(body, charset),
    )


async def chunks(response: aiohttp.ClientResponse, max_bytes: int) -> AsyncIterator[bytes]:
    received = 0
    with _translate_errors(response.url):
        async for chunk in response.content.iter_chunked(1 << 16):
            if (received := received + len(chunk)) > max_bytes:
                host = response.url.host_port_subcomponent
                raise TooLarge(f"the reply from {host} is larger than {max_bytes:,} bytes")
            if received >= large_values.LARGE_BYTES:
                await eventloop.take_turn()
            yield chunk


async def send(request: Request, *, max_bytes: int, credentials: Credentials | None = None) -> Reply:
    """Send a request and follow its redirects. With `credentials`, its URL may be relative to theirs."""
    url = resolve(request, credentials)
    for redirects in range(MAX_REDIRECTS + 1):
        reply = await _exchange(request, url, credentials, max_bytes)
        reply = replace(reply, url=str(url.with_user(None)), was_redirected=redirects > 0)
        if not (request.follows_redirects and (following := redirected(request, reply))):
            if credentials:
                return await computing.off_loop_if_large(reply.body, reply.scrubbed, Scrubber(credentials))
            return reply
        request, url = following, request_urls.absolute(following.url)
    raise QadraError(f"{url.host} redirected more than {MAX_REDIRECTS} times")


def resolve(request: Request, credentials: Credentials | None) -> URL:
    """Return a request's whole URL, but for the parameters that a connection adds."""
    url = request_urls.under(credentials, request.url) if credentials else request_urls.absolute(request.url)
    return url.extend_query(request.query)


def for_another_origin(headers: Mapping[str, str]) -> dict[str, str]:
    """Return a request's headers without those that could hold a secret."""
    return {name: value for name, value in headers.items() if name.lower() in _KEPT_ACROSS_ORIGINS}


def redirected(request: Request, reply: Reply) -> Request | None:
    """Return the request that a reply redirects to, or None if it is no redirect."""
    if reply.status not in _REDIRECTS or "location" not in reply.headers:
        return None
    target = _redirect_target(url := request_urls.absolute(reply.url), reply.headers["location"])
    request = replace(request, url=str(target), query=())
    if not same_origin(target, url):
        note_other_origin()
        request = replace(request, headers=for_another_origin(request.headers))
    if request.method != "HEAD" and (reply.status == 303 or (reply.status < 303 and request.method == "POST")):
        return replace(request, method="GET", body=None)
    return request


async def _exchange(request: Request, url: URL, credentials: Credentials | None, max_bytes: int) -> Reply:
    headers = CIMultiDict(request.headers)
    trusted = False
    if credentials and same_origin(url, base_url := request_urls.absolute(credentials.url)):
        trusted = credentials.is_trusted
        _check_host_header(headers, url, credentials)
        headers.update(credentials.request_headers())
        url = request_urls.with_parameters(url.with_user(None), base_url.raw_query_string)
    client = client_for(url, is_trusted=trusted)
    response = await client.open(request.method, url, headers, request.body, may_resend=request.may_resend)
    return await _read(response, max_bytes, request.encoding)


def client_for(url: URL, *, is_trusted: bool) -> Client:
    """Return a shared client. Unless the URL is trusted or listed, it refuses a private address."""
    is_listed = addresses.host_is_listed(url.host or "", url.port, settings.QADRA_HTTP_ALLOW)
    return _shared_client(None if is_trusted or is_listed else tuple(settings.QADRA_HTTP_ALLOW))


def _check_host_header(headers: CIMultiDict[str], url: URL, credentials: Credentials) -> None:
    """Refuse to send secrets under another host's name: a gateway that serves several would pass them to that one."""
    is_replaced = "host" in map(str.lower, credentials.headers)
    hosts = {host.lower() for host in headers.getall("host", ())}
    if hosts - {url.host_subcomponent, url.host_port_subcomponent} and not is_replaced and any(credentials.secrets()):
        raise Forbidden("a request with a connection's secrets cannot name another Host; set it on the connection")


@cache
def _shared_client(allowed: tuple[str, ...] | None) -> Client:
    client = Client(allowed)
    eventloop.on_exit(client.aclose)
    return client


class _AddressRefused(OSError):
    pass


async def _sent_once(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Translate an error before aiohttp sees it. It would send the request again, though the first may have arrived."""
    with _translate_errors(request.url):
        return await handler(request)


@contextmanager
def _translate_errors(url: URL) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientProxyConnectionError as error:
        raise ConnectFailed(url, f"the proxy cannot be reached: {error.os_error}") from None
    except aiohttp.ClientHttpProxyError as error:
        raise ConnectFailed(url, f"the proxy answered {error.status}") from None
    except aiohttp.ClientConnectorError as error:
        if isinstance(error.os_error, _AddressRefused):
            raise PrivateAddress(url) from None
        raise ConnectFailed(url, error.os_error) from None
    except aiohttp.ConnectionTimeoutError:
        raise ConnectFailed(url, "it timed out") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise NoReply(url, error) from None


def _redirect_target(url: URL, location: str) -> URL:
    """Return where a redirect leads. An error does not quote it, since it may repeat a connection's secret."""
    try:
        return request_urls.join(url, location)
    except Invalid:
        raise Invalid(f"{url.host} redirected to something that is not an http:// or https:// URL") from None
