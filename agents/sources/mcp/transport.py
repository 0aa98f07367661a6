"""The transport of one MCP session."""

import json

import aiohttp
import httpx2
from yarl import URL

from qadra.connections import http, transport

MAX_BYTES = 16_000_000


class Transport(transport.Transport):
    def __init__(self, idempotency_key: str | None = None) -> None:
        self._idempotency_key, self.max_bytes = idempotency_key, MAX_BYTES
        self.statuses: list[int] = []
        self._client = http.Client(None, connect_seconds=10)

    async def open(self, request: httpx2.Request, body: bytes | None) -> aiohttp.ClientResponse:
        url, headers = URL(str(request.url), encoded=True).with_user(None), request.headers.copy()
        headers["Accept-Encoding"] = "identity"
        # With the call alone, or a gateway would give one reply to all the requests of its session.
        if self._idempotency_key and body and json.loads(body).get("method") == "tools/call":
            headers["Idempotency-Key"] = self._idempotency_key
        response = await self._client.open(request.method, url, headers, body)
        self.statuses.append(response.status)
        return response

    async def aclose(self) -> None:
        await self._client.aclose()
