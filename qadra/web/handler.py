from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase


class Handler(ASGIHandler):
    """Runs a request's middleware and view in one turn on its thread.

    Django's own handler goes back to the event loop around every middleware, which cost a third of a small request.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        # Daphne takes a path prefix from any client's Daphne-Root-Path header. With it, /static/admin/ would be the
        # admin, past a proxy's rules and left out of the log.
        await super().handle(scope | {"root_path": ""}, receive, send)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)
