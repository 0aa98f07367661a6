"""Django's ASGI handler, made to serve a request in one turn on a thread that is there already.

Django's own starts a thread for each request, and goes back to the event loop around every signal and middleware. That
cost half of a small request.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any

from asgiref.sync import sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import close_old_connections
from django.http import FileResponse, HttpResponseBase
from django.urls import set_script_prefix

KEPT_THREADS = 32
"""Past this many at once, as when requests wait for executions, each gets a thread of its own."""


class _Threads(ThreadPoolExecutor):
    """Keeps its unfinished work in `busy`. A thread goes on with a request whose client has left."""

    def __init__(self, busy: set[object]) -> None:
        super().__init__(KEPT_THREADS, thread_name_prefix="qadra-request")
        self._busy = busy

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        self._busy.add(future := super().submit(*args, **kwargs))
        future.add_done_callback(self._busy.discard)
        return future


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._busy: set[object] = set()
        self._on_kept_thread = sync_to_async(self._respond, thread_sensitive=False, executor=_Threads(self._busy))
        self._on_own_thread = sync_to_async(self._respond)

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        # Daphne takes a path prefix from any client's Daphne-Root-Path header. With it, /static/admin/ would be the
        # admin, past a proxy's rules and left out of the log.
        scope = scope | {"root_path": ""}
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        set_script_prefix(get_script_prefix(scope))
        streams: list[HttpResponseBase] = []
        answering = asyncio.create_task(self._answer(scope, body, send, streams))
        leaving = asyncio.create_task(receive())  # after the body, the only message is that the client has gone
        leaving.add_done_callback(lambda _: answering.cancel())
        try:
            await answering
        except asyncio.CancelledError:
            if not leaving.done():
                raise
        finally:
            leaving.cancel()
            for response in streams:
                await sync_to_async(response.close)()

    async def read_body(self, receive: Any) -> Any:
        """Keep the body in memory, where the server has it in any case. A full disk then fails only a view."""
        body = BytesIO()
        while (message := await receive())["type"] != "http.disconnect":
            body.write(message.get("body", b""))
            if not message.get("more_body"):
                body.seek(0)
                return body
        raise RequestAborted

    async def _answer(self, scope: Any, body: BytesIO, send: Any, streams: list[HttpResponseBase]) -> None:
        response = await (self._on_kept_thread if len(self._busy) < KEPT_THREADS else self._on_own_thread)(scope, body)
        if response.streaming:
            streams.append(response)
        await self.send_response(response, send)

    def _respond(self, scope: Any, body: Any) -> HttpResponseBase:
        signals.request_started.send(sender=type(self), scope=scope)
        request, refusal = self.create_request(scope, body)
        response: Any = self.get_response(request) if request else refusal
        if isinstance(response, FileResponse):
            response.block_size = self.chunk_size
        if response.streaming:
            close_old_connections()  # the stream is read on other threads
        else:
            response.close()
        return response
