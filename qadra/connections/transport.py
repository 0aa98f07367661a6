"""The SDKs of MCP and of the models speak httpx. This transport sends their requests through Qadra's own client."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp
import httpx2

from qadra.connections import http


class Transport(httpx2.AsyncBaseTransport):
    """A subclass says where a request goes, and with which headers."""

    max_bytes: int

    async def open(self, request: httpx2.Request, body: bytes | None) -> aiohttp.ClientResponse:
        raise NotImplementedError

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _as_httpx_errors():
            response = await self.open(request, await request.aread() or None)
        decoded = [(name, value) for name, value in response.raw_headers if name.lower() != b"content-encoding"]
        return httpx2.Response(response.status, headers=decoded, stream=_Body(response, self.max_bytes))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, max_bytes: int) -> None:
        self._response, self._max_bytes = response, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for chunk in http.chunks(self._response, self._max_bytes):
                yield chunk

    async def aclose(self) -> None:
        self._response.release()


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except http.ConnectFailed as error:
        raise httpx2.ConnectError(error.message) from error
    except http.NoReply as error:
        raise httpx2.ReadError(error.message) from error
