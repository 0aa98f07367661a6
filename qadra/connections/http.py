"""The one client for outbound HTTP on a flow's behalf. Its calls run on `eventloop`."""

import base64
import json
import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from urllib.parse import quote

import aiohttp
from django.conf import settings
from multidict import CIMultiDict
from yarl import URL

from qadra.connections import Credentials, addresses
from qadra.core import eventloop
from qadra.core.errors import Forbidden, Invalid, QadraError
from qadra.core.jsonvalues import TooLarge

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_KEPT_ACROSS_ORIGINS = ("accept", "accept-language", "content-type", "idempotency-key", "user-agent")
# Others, such as an API's version or an account's number, may well be in a reply as data.
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|sig|pass|session|credential|^code$", re.IGNORECASE)
_SHORTEST_SECRET = 8


@dataclass(frozen=True, kw_only=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    query: Sequence[tuple[str, str]] = ()
    body: bytes | None = None
    follows_redirects: bool = True


@dataclass(frozen=True, kw_only=True)
class Reply:
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    content_type: str
    charset: str
    body: bytes

    def text(self) -> str:
        try:
            return self.body.decode(self.charset, errors="replace")
        except LookupError:
            raise QadraError(f'the reply is in the unknown character set "{self.charset}"') from None


async def send(request: Request, *, max_bytes: int, credentials: Credentials | None = None) -> Reply:
    """Send a request and follow its redirects. With `credentials`, its URL may be relative to theirs."""
    url = _resolve(request.url, credentials).extend_query(request.query)
    for _ in range(MAX_REDIRECTS + 1):
        reply = await _exchange(request, url, credentials, max_bytes)
        if not request.follows_redirects or reply.status not in _REDIRECTS or "location" not in reply.headers:
            return _without_secrets(reply, credentials) if credentials else reply
        target = _absolute(url.join(_parse(reply.headers["location"])))
        if not _same_origin(target, url):
            kept = {name: value for name, value in request.headers.items() if name.lower() in _KEPT_ACROSS_ORIGINS}
            request = replace(request, headers=kept)
        if request.method != "HEAD" and (reply.status == 303 or (reply.status < 303 and request.method == "POST")):
            request = replace(request, method="GET", body=None)
        url = target
    raise QadraError(f"{url.host} redirected more than {MAX_REDIRECTS} times")


async def _exchange(request: Request, url: URL, credentials: Credentials | None, max_bytes: int) -> Reply:
    headers = CIMultiDict(request.headers)
    where = url.host_port_subcomponent
    trusted = addresses.host_is_listed(url.host or "", url.port, settings.QADRA_HTTP_ALLOW)
    if credentials and _same_origin(url, home := URL(credentials.url)):
        trusted = True
        headers.update(_headers_of(credentials))
        url = url.with_user(None).update_query(home.query)
    session = _session(None if trusted else tuple(settings.QADRA_HTTP_ALLOW))
    try:
        async with session.request(
            request.method, url, headers=headers, data=request.body, allow_redirects=False
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_chunked(1 << 16):
                body += chunk
                if len(body) > max_bytes:
                    raise TooLarge(f"the reply from {where} is larger than {max_bytes:,} bytes")
    except aiohttp.ClientConnectorError as error:
        if isinstance(error.os_error, _Refused):
            raise Forbidden(
                f"{where} is a private, loopback or link-local address; "
                "add a connection for it, or list it in QADRA_HTTP_ALLOW"
            ) from None
        raise QadraError(f"cannot connect to {where}: {error.os_error}") from None
    except (aiohttp.ClientError, ValueError) as error:
        # aiohttp's own text may hold the whole URL, with a connection's key in its query.
        raise QadraError(f"the request to {where} failed: {type(error).__name__}") from None
    return Reply(
        status=response.status,
        headers={name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers},
        content_type=response.content_type,
        charset=response.charset or "utf-8",
        body=bytes(body),
    )


class _Refused(OSError):
    pass


@cache
def _session(allowed: tuple[str, ...] | None) -> aiohttp.ClientSession:
    """A session that connects to public and `allowed` addresses, or with None to any.

    The address is judged as the socket is made, after the name is resolved, so no DNS answer can slip past.
    """

    def judged(address_info: Any) -> socket.socket:
        family, kind, protocol, _, (address, *_) = address_info
        if not (allowed is None or addresses.is_public(address) or addresses.address_is_listed(address, allowed)):
            raise _Refused(0, "refused")
        return socket.socket(family, kind, protocol)

    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=1000, socket_factory=judged),
        cookie_jar=aiohttp.DummyCookieJar(),  # tenants share this session
        headers={"User-Agent": "Qadra"},
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
    )
    eventloop.on_exit(session.close)
    return session


def _resolve(text: str, credentials: Credentials | None) -> URL:
    url = _parse(text)
    if credentials is None:
        return _absolute(url)
    home = URL(credentials.url)
    if url.absolute:
        if not _same_origin(url, home):
            raise Forbidden(f"the connection is for {home.origin()}, and this URL leads elsewhere")
        return url
    path = f"{home.raw_path.rstrip('/')}/{url.raw_path.lstrip('/')}" if url.raw_path else home.raw_path
    return URL(f"{home.origin()}{path}").with_query(url.query)


def _parse(text: str) -> URL:
    try:
        return URL(text.strip())
    except ValueError as error:
        raise Invalid(f"not a valid URL: {error}") from None


def _absolute(url: URL) -> URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise Invalid(f'the URL must start with http:// or https://, and "{str(url.with_query(None))[:80]}" does not')
    return url


def _same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def _headers_of(credentials: Credentials) -> dict[str, str]:
    home = URL(credentials.url)
    if home.user is None and home.password is None:
        return credentials.headers
    basic = base64.b64encode(f"{home.user or ''}:{home.password or ''}".encode()).decode()
    return {"Authorization": f"Basic {basic}", **credentials.headers}


def _without_secrets(reply: Reply, credentials: Credentials) -> Reply:
    """Some services echo a request's credentials, in an error above all. Those must not reach a flow's state."""
    home = URL(credentials.url)
    named = [*_headers_of(credentials).items(), *home.query.items()]
    secrets = {home.password or "", *(value.rpartition(" ")[2] for name, value in named if _SECRET_NAME.search(name))}
    spellings = {
        spelling
        for secret in secrets
        if len(secret) >= _SHORTEST_SECRET
        for spelling in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1])
    }
    body, headers = reply.body, reply.headers
    for spelling in sorted(spellings, key=len, reverse=True):
        body = body.replace(spelling.encode(), b"[redacted]")
        headers = {name: value.replace(spelling, "[redacted]") for name, value in headers.items()}
    return replace(reply, body=body, headers=headers)
