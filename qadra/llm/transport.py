"""The HTTP under the providers' SDKs: a connection's guard and secrets, and a watch on every reply's bytes."""

from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohttp
import httpx2
from multidict import CIMultiDict
from yarl import URL

from qadra.connections import http, transport
from qadra.core import fairness
from qadra.core.errors import Forbidden
from qadra.core.fairness import FairSemaphore
from qadra.core.jsonvalues import TooLarge
from qadra.llm.providers import Provider
from qadra.llm.resolution import Endpoint

MAX_BYTES = 100_000_000
"""The limit on a stream, whose framing takes a few hundred bytes for each token."""
READ_SECONDS, CONNECT_SECONDS = 600, 30
MAX_CONNECTIONS = 1000

_PROTOCOL_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version", "anthropic-beta", "x-goog-api-client")
"""The only headers that an SDK may send to a connection. It fills others from the installation's environment."""


@dataclass
class ReplyEnd:
    """The last bytes of a reply."""

    tail: bytes = b""

    @property
    def says_done(self) -> bool:
        """Whether it closes as OpenAI's Chat Completions do. Their SDK ends a stream without that in the same way."""
        return self.tail.rstrip().replace(b" ", b"").endswith(b"\ndata:[DONE]")


reply_end: ContextVar[ReplyEnd] = ContextVar("reply_end")


def client(through: "ConnectionTransport | None") -> httpx2.AsyncClient:
    """Return a client for a connection, or for a model of the installation, which follows HTTPS_PROXY."""
    return (httpx2.AsyncClient if through else _SharedClient)(
        transport=through,
        trust_env=through is None,
        headers={"Accept-Encoding": "identity"},
        limits=httpx2.Limits(max_connections=MAX_CONNECTIONS, max_keepalive_connections=100),
        timeout=httpx2.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
        event_hooks={"response": [_watch]},
    )


class _SharedClient(httpx2.AsyncClient):
    """A client that all tenants use, and whose connections they take in turn."""

    _places = FairSemaphore(MAX_CONNECTIONS)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        await self._places.acquire(share := fairness.current.get())
        with ExitStack() as place:
            place.callback(self._places.release, share)
            response = await super().send(request, **options)
            if not response.is_closed and isinstance(response.stream, _Watched):
                response.stream.on_close.push(place.pop_all())
            return response


async def send(
    endpoint: Endpoint, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
) -> aiohttp.ClientResponse:
    """Send a request to a connection's own origin, with its headers. No redirect is followed."""
    own = URL(endpoint.credentials.url)
    if (url.scheme, url.host, url.port) != (own.scheme, own.host, own.port):
        raise Forbidden(f"the connection is for {own.origin()}, and this request leads elsewhere")
    merged = CIMultiDict({**headers, "Accept-Encoding": "identity"})
    merged.update(endpoint.credentials.request_headers())
    return await http.client_for(url, is_trusted=endpoint.is_trusted).open(method, url, merged, body)


class ConnectionTransport(transport.Transport):
    def __init__(self, provider: Provider, endpoint: Endpoint) -> None:
        self._endpoint, self._query, self.max_bytes = endpoint, URL(endpoint.credentials.url).query, MAX_BYTES
        key, header = endpoint.credentials.key, provider.key_header
        self._key_header = {header: f"Bearer {key}" if header == "Authorization" else key} if key else {}

    async def open(self, request: httpx2.Request, body: bytes | None) -> aiohttp.ClientResponse:
        url = URL(str(request.url), encoded=True).update_query(self._query)
        headers = {name: request.headers[name] for name in _PROTOCOL_HEADERS if name in request.headers}
        return await send(self._endpoint, request.method, url, headers | self._key_header, body)


async def _watch(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Watched(response.stream, reply_end.get(ReplyEnd()))


class _Watched(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, end: ReplyEnd) -> None:
        self._stream, self._end, self.on_close = stream, end, ExitStack()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        received = 0
        async for chunk in self._stream:
            if (received := received + len(chunk)) > MAX_BYTES:
                raise TooLarge(f"the model's reply is larger than {MAX_BYTES:,} bytes")
            self._end.tail = (self._end.tail + chunk[-32:])[-32:]
            yield chunk

    async def aclose(self) -> None:
        with self.on_close:
            await self._stream.aclose()
