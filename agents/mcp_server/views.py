"""The `/mcp` endpoint: an ordinary view, so the middleware applies, and with no session, so any server answers."""

import asyncio
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from qadra.core import db, eventloop
from qadra.web.accounts import bearer
from qadra.web.api.errors import envelope

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

MAX_BYTES = 4_000_000


@csrf_exempt  # it takes no cookie, so no other site can act through a browser
def serve(request: HttpRequest) -> HttpResponse:
    actor = bearer.actor_for(request.headers.get("Authorization", ""))
    if actor is None:
        response = envelope(401, "unauthenticated", "send `Authorization: Bearer …`, from `qadra token create`")
        response["WWW-Authenticate"] = "Bearer"
        return response
    db.release()

    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from agents.mcp_server.server import server_for

    server = server_for(actor, request.build_absolute_uri("/").removesuffix("/"))
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True, max_request_body_size=MAX_BYTES)
    return eventloop.submit(_handle(manager, request, request.read(MAX_BYTES + 1))).result()


async def _handle(manager: "StreamableHTTPSessionManager", request: HttpRequest, body: bytes) -> HttpResponse:
    """Pass one Django request to the MCP SDK, which speaks ASGI, and return its response."""
    headers = [(name.lower().encode(), value.encode("latin-1", "replace")) for name, value in request.headers.items()]
    scope = {"type": "http", "method": request.method, "path": request.path, "query_string": b"", "headers": headers}
    incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    response = HttpResponse()

    async def send(message: MutableMapping[str, Any]) -> None:
        response.status_code = message.get("status", response.status_code)
        for name, value in message.get("headers", ()):
            response[name.decode()] = value.decode()
        response.write(message.get("body", b""))

    async with manager.run():
        await manager.handle_request(scope, incoming.get, send)
    return response
