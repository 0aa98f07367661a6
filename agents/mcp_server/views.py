"""The `/mcp` endpoint: an ordinary view, so the middleware applies, and with no session, so any server answers."""

import asyncio
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from qadra.core import db, eventloop
from qadra.core.errors import QadraError, Unauthenticated
from qadra.web.accounts import bearer
from qadra.web.accounts.recheck import Recheck
from qadra.web.api.errors import error_response

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

MAX_BYTES = 4_000_000


@csrf_exempt  # it takes no cookie, so no other site can act through a browser
def serve(request: HttpRequest) -> HttpResponse:
    authorization = request.headers.get("Authorization", "")
    try:
        actor = bearer.authenticate(authorization)
    except QadraError as error:
        return error_response(Unauthenticated(error.message))
    assert actor.user
    request.user, recheck = actor.user, Recheck.of_bearer(actor, authorization)
    db.release()

    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from agents.mcp_server.server import server_for

    server = server_for(actor, request.build_absolute_uri("/").removesuffix("/"))
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True, max_request_body_size=MAX_BYTES)
    handling = eventloop.submit(_handle(manager, request, request.read(MAX_BYTES + 1)))
    recheck.wait_for(handling)
    if refusal := recheck.check():
        handling.cancel()
        return error_response(refusal)
    return handling.result()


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
