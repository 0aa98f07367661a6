"""QADRA_RATE_LIMIT. A bearer token has an allowance of its own, and everything else uses its address's.

A token is believed once it has signed a request in this process. Until then it uses its address's allowance too, or
a client could make up a new one for each request.
"""

import hashlib
from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from qadra.core import allowances
from qadra.web.middleware import GetResponse, proxies

_believed: set[str] = set()


def middleware(get_response: GetResponse) -> GetResponse:
    def limited(request: HttpRequest) -> HttpResponse:
        wait = _wait(request.META.get("REMOTE_ADDR", ""), request.META.get("HTTP_AUTHORIZATION", ""))
        return _refusal(request, wait) if wait else get_response(request)

    return limited


def for_sockets(application: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
    """Opening a WebSocket counts as a request."""

    async def limited(scope: dict[str, Any], receive: Any, send: Any) -> None:
        def header(name: bytes) -> str:
            return b",".join(value for key, value in scope["headers"] if key == name).decode("latin-1")

        address = proxies.client((scope.get("client") or [""])[0], header(b"x-forwarded-for"))
        if await sync_to_async(_wait, thread_sensitive=False)(address, header(b"authorization")):
            await send({"type": "websocket.close"})
        else:
            await application(scope, receive, send)

    return limited


def believe(authorization: str) -> None:
    if len(_believed) > allowances.MOST_KEYS:
        _believed.clear()
    _believed.add(_token_key(authorization))


def _wait(address: str, authorization: str) -> int:
    if (rate := settings.QADRA_RATE_LIMIT) is None:
        return 0
    token = _token_key(authorization) if authorization[:7].lower() == "bearer " else None
    if token not in _believed and (wait := allowances.take(f"address:{proxies.client_network(address)}", rate)):
        return wait
    return allowances.take(token, rate) if token else 0


def _token_key(authorization: str) -> str:
    return f"token:{hashlib.sha256(authorization[7:].strip().encode(errors='replace')).hexdigest()[:32]}"


def _refusal(request: HttpRequest, wait: int) -> HttpResponse:
    from qadra.web.api.errors import envelope

    cause = f"too many requests; try again in {wait} s"
    response: HttpResponse
    if "text/html" in request.headers.get("Accept", "") and not request.path.startswith("/api/"):
        response = HttpResponse(render_to_string("error.html", {"heading": "Slow down", "cause": cause}), status=429)
    else:
        response = envelope(429, "rate_limited", cause, {"retry_after": wait})
    response["Retry-After"] = str(wait)
    return response
