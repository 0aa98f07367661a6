"""Enforcing QADRA_RATE_LIMIT. A bearer token has its own allowance, and other requests use their address's.

A token is known once it has signed a request in this process. Until then it uses its address's allowance, or a client
could make up a new one for each request.
"""

import hashlib
from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from qadra.core import rates
from qadra.web.middleware import GetResponse, proxies

MAX_KNOWN_TOKENS = 50_000
_known_tokens: set[str] = set()


def middleware(get_response: GetResponse) -> GetResponse:
    def limited(request: HttpRequest) -> HttpResponse:
        wait = _retry_after(request.META.get("REMOTE_ADDR", ""), request.META.get("HTTP_AUTHORIZATION", ""))
        return _too_many_requests(request, wait) if wait else get_response(request)

    return limited


def for_sockets(application: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
    """Wrap an ASGI application, so that opening a WebSocket counts as a request."""

    async def limited(scope: dict[str, Any], receive: Any, send: Any) -> None:
        def header(name: bytes) -> str:
            return b",".join(value for key, value in scope["headers"] if key == name).decode("latin-1")

        address = proxies.client((scope.get("client") or [""])[0], header(b"x-forwarded-for"))
        if await sync_to_async(_retry_after, thread_sensitive=False)(address, header(b"authorization")):
            await send({"type": "websocket.close"})
        else:
            await application(scope, receive, send)

    return limited


def recognise(authorization: str) -> None:
    """Give a token that has been checked its own allowance, of which this request is the first use."""
    if settings.QADRA_RATE_LIMIT and (token := _token_key(authorization)) not in _known_tokens:
        if len(_known_tokens) > MAX_KNOWN_TOKENS:
            _known_tokens.clear()
        _known_tokens.add(token)
        rates.take(token, settings.QADRA_RATE_LIMIT)


def _retry_after(address: str, authorization: str) -> int:
    if (rate := settings.QADRA_RATE_LIMIT) is None:
        return 0
    token = _token_key(authorization) if authorization[:7].lower() == "bearer " else ""
    return rates.take(token if token in _known_tokens else f"address:{proxies.client_network(address)}", rate)


def _token_key(authorization: str) -> str:
    return f"token:{hashlib.sha256(authorization[7:].strip().encode(errors='replace')).hexdigest()[:32]}"


def _too_many_requests(request: HttpRequest, wait: int) -> HttpResponse:
    from qadra.web.api.errors import envelope, is_api

    cause = f"too many requests; try again in {wait} s"
    response: HttpResponse
    if "text/html" in request.headers.get("Accept", "") and not is_api(request):
        response = HttpResponse(render_to_string("error.html", {"heading": "Slow down", "cause": cause}), status=429)
    else:
        response = envelope(429, "rate_limited", cause, {"retry_after": wait})
    response["Retry-After"] = str(wait)
    return response
