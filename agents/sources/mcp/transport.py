"""The transport of one MCP session."""

import json

import aiohttp
import httpx2
from yarl import URL

from qadra.connections import Credentials, http, oauth, transport
from qadra.connections.client import ConnectionClient
from qadra.core.errors import QadraError

MAX_BYTES = 16_000_000


class Transport(transport.Transport):
    """Sends a session's requests. Make it once the client is authorized. The SDK keeps them to one origin."""

    def __init__(self, client: ConnectionClient, idempotency_key: str | None = None) -> None:
        self._client, self._idempotency_key, self.max_bytes = client, idempotency_key, MAX_BYTES
        self._pool, self._first = client.open_pool(), client.credentials
        self.statuses: list[int] = []
        self.calls = 0
        """How many calls of a tool may have been carried out."""
        self.refusal: QadraError | None = None
        """Why a request could not be sent. The SDK does not pass every error on."""

    async def open(self, request: httpx2.Request, body: bytes | None) -> aiohttp.ClientResponse:
        try:
            response = await self._send(request, body, sent := self._client.credentials)
            # Only the first token is replaced, so a session gets one new token at most.
            if response.status == 401 and sent.oauth and sent is self._first and request.method == "POST":
                response.release()
                response = await self._send(request, body, await self._client.authorized(refused=sent))
        except (oauth.OAuthError, http.PrivateAddress) as error:
            self.refusal = error
            raise
        self.statuses.append(response.status)
        return response

    async def _send(
        self, request: httpx2.Request, body: bytes | None, credentials: Credentials
    ) -> aiohttp.ClientResponse:
        url, headers = URL(str(request.url), encoded=True).with_user(None), request.headers.copy()
        headers["Accept-Encoding"] = "identity"
        if credentials.access_token:
            headers["Authorization"] = f"Bearer {credentials.access_token}"
        is_call = bool(body and json.loads(body).get("method") == "tools/call")
        # With the call alone, or a gateway would give one reply to all the requests of its session.
        if self._idempotency_key and is_call:
            headers["Idempotency-Key"] = self._idempotency_key
        self.calls += is_call
        try:
            with self._client.explaining_refusals():
                response = await self._pool.open(request.method, url, headers, body)
        except (http.ConnectFailed, http.PrivateAddress):
            self.calls -= is_call
            raise
        self.calls -= is_call and response.status == 401
        return response

    async def aclose(self) -> None:
        await self._pool.aclose()
