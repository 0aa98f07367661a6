"""The MCP SDK speaks httpx. This transport sends its requests through Qadra's own HTTP client."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from yarl import URL

from agents.tools.contract import ToolError
from qadra.connections import http
from qadra.core import jsonvalues

MAX_BYTES = 16_000_000


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, idempotency_key: str | None = None) -> None:
        self._idempotency_key = idempotency_key
        self.statuses: list[int] = []
        self._client = http.Client(None, connect_seconds=10)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, headers = URL(str(request.url), encoded=True).with_user(None), request.headers.copy()
        headers["Accept-Encoding"] = "identity"
        body = await request.aread()
        # With the call alone, or a gateway would give one reply to all the requests of its session.
        if self._idempotency_key and body and json.loads(body).get("method") == "tools/call":
            headers["Idempotency-Key"] = self._idempotency_key
        with _as_httpx_errors():
            response = await self._client.open(request.method, url, headers, body or None)
        self.statuses.append(response.status)
        decoded = [(name, value) for name, value in response.raw_headers if name.lower() != b"content-encoding"]
        return httpx2.Response(response.status, headers=decoded, stream=_Body(response))

    async def aclose(self) -> None:
        await self._client.aclose()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: Any) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for chunk in http.chunks(self._response, MAX_BYTES):
                yield chunk

    async def aclose(self) -> None:
        self._response.release()


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except http.ConnectFailed as error:
        raise httpx2.ConnectError(error.message) from None
    except http.NoReply as error:
        raise httpx2.ReadError(error.message) from None
    except jsonvalues.TooLarge:
        raise ToolError(f"its reply is larger than {MAX_BYTES:,} bytes") from None
