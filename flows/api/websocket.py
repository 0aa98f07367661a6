"""Streams an execution's events over a WebSocket, from `?after=`. It stays open over a pause, and closes at the end."""

import asyncio
import logging
from contextlib import aclosing
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from channels.generic.websocket import AsyncWebsocketConsumer
from django.urls import path, re_path

from flows.api.executions import EventParams
from flows.models import Execution
from flows.services import access, streams
from qadra.core import db, jsonvalues
from qadra.core.errors import Forbidden, QadraError
from qadra.core.schemas import parse
from qadra.web.accounts import bearer, sessions
from qadra.web.accounts.recheck import Recheck

log = logging.getLogger(__name__)

ACCESS_ENDED, TRY_AGAIN = 4003, 4013


class ExecutionConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = "none"  # `streams.follow` listens to the layer itself, and goes on without it
    sending: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        try:
            params = parse(EventParams, dict(parse_qsl(self.scope["query_string"].decode("latin-1"))))
            recheck, execution = await db.off_loop(self._authorise)()
        except QadraError:
            await self.close()
            return
        await self.accept()
        self.sending = asyncio.create_task(self._send_events(recheck, execution, params))

    async def disconnect(self, code: int) -> None:
        if self.sending:
            self.sending.cancel()

    def _authorise(self) -> tuple[Recheck, Execution]:
        recheck = _authenticate(self.scope)
        return recheck, access.execution(recheck.actor, self.scope["url_route"]["kwargs"]["id"])

    async def _send_events(self, recheck: Recheck, execution: Execution, params: EventParams) -> None:
        try:
            brief = params.detail == "brief"
            followed = streams.follow(recheck.actor, execution, after=params.after, over_pauses=True, brief=brief)
            async with aclosing(recheck.stream(followed)) as batches:
                async for batch in batches:
                    for message in batch:
                        await self.send(jsonvalues.dumps(message))
        except Exception as error:
            log.warning("closing a WebSocket on execution %s: %r", execution.id, error)
            await self.close(TRY_AGAIN)
        else:
            await self.close(ACCESS_ENDED if recheck.refusal else None)


class RefusingConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = "none"

    async def connect(self) -> None:
        await self.close()


def _authenticate(scope: dict[str, Any]) -> Recheck:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    if actor := bearer.actor_for(headers.get("authorization", "")):
        return Recheck.of_bearer(actor, headers["authorization"])
    # A browser sends the session's cookie whichever site opens the socket, so the page must be our own.
    if not scope["user"].is_authenticated or urlsplit(headers.get("origin", "")).netloc != headers.get("host"):
        raise Forbidden("sign in, or send a bearer token")
    return Recheck.of_session(sessions.actor_for(scope["user"], scope["session"]), scope["session"].session_key)


routes = [
    path("ws/executions/<uuid:id>", ExecutionConsumer.as_asgi()),
    path("ws/executions/<uuid:id>/", ExecutionConsumer.as_asgi()),
    re_path("", RefusingConsumer.as_asgi()),
]
