"""Replying to a webhook's call with its flow's output."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse, JsonResponse

from flows.models import Execution
from flows.services import access as flows_access
from flows.services import streams, visibility
from flows.status import ENDED, ExecutionStatus
from flows.triggers import access
from flows.triggers.models import Trigger
from qadra.core import db
from qadra.core.errors import Forbidden
from qadra.web.api.errors import envelope

EXECUTION_HEADER = "X-Execution-ID"

_WAITS = "qadra.webhook_waits"
"""The key, in an ASGI scope, of the list in which a view leaves its wait for `AwaitedReplies`."""

Application = Callable[..., Awaitable[None]]
Wait = Callable[[], Awaitable[HttpResponse | None]]


class AwaitedReplies:
    """ASGI middleware that waits for a webhook's output after Django has finished with the call.

    Django keeps a thread for each request until it has replied, even for an async view. So the view replies at once
    with its receipt, which is held back here, and is replaced if the execution ends in time.
    """

    def __init__(self, application: Application) -> None:
        self.application = application

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if not scope["path"].startswith("/hooks/"):
            return await self.application(scope, receive, send)
        waits: list[Wait] = []
        messages: list[Any] = []

        async def hold_back(message: Any) -> None:
            messages.append(message)

        await self.application(scope | {_WAITS: waits}, receive, hold_back)
        if waits and messages and (reply := await _unless_disconnected(waits[0], receive)):
            own = {b"content-type": b"application/json", b"content-length": b"%d" % len(reply.content)}
            headers = [*(pair for pair in messages[0]["headers"] if pair[0].lower() not in own), *own.items()]
            start = messages[0] | {"status": reply.status_code, "headers": headers}
            messages = [start, {"type": "http.response.body", "body": reply.content}]
        for message in messages:
            await send(message)
        return None


def with_output(request: HttpRequest, trigger: Trigger, execution_id: UUID, *, otherwise: HttpResponse) -> HttpResponse:
    """Reply with an execution's output if it ends within the trigger's time, and else with `otherwise`."""
    wait = partial(_wait, trigger, execution_id)
    if (waits := getattr(request, "scope", {}).get(_WAITS)) is not None:
        waits.append(wait)
        return otherwise
    db.release()
    if reply := async_to_sync(wait)():  # the call came past the middleware, as those of Django's test client do
        reply[EXECUTION_HEADER] = str(execution_id)
    return reply or otherwise


async def _unless_disconnected(wait: Wait, receive: Any) -> HttpResponse | None:
    waiting, disconnecting = asyncio.ensure_future(wait()), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([waiting, disconnecting], return_when=asyncio.FIRST_COMPLETED)
        return waiting.result() if waiting.done() else None
    finally:
        waiting.cancel()
        disconnecting.cancel()


async def _wait(trigger: Trigger, execution_id: UUID) -> HttpResponse | None:
    await streams.until_at_rest(execution_id, trigger.reply_seconds)
    return await db.off_loop(_result)(trigger, execution_id)


def _result(called: Trigger, execution_id: UUID) -> HttpResponse | None:
    """Return the reply for an execution that has ended. The trigger is read again, as the wait may have been long."""
    unchanged = Trigger.objects.filter(pk=called.pk, secret=called.secret, is_active=True, reply_seconds__gt=0)
    ended = Execution.objects.filter(pk=execution_id, status__in=ENDED)
    execution = ended.only("status", "output", *visibility.EXECUTION_COLUMNS).first()
    if not (execution and (trigger := unchanged.select_related(*access.RELATED).first())):
        return None
    if execution.status != ExecutionStatus.COMPLETED:
        return envelope(502, "flow_failed", "the flow did not complete")
    try:
        is_withheld = bool(flows_access.withheld(access.actor_for(trigger), [execution]))
    except Forbidden:
        is_withheld = True
    if is_withheld:
        return envelope(403, "withheld", "the flow's output is withheld from the member that this webhook runs as")
    return JsonResponse(execution.output, safe=False, json_dumps_params={"ensure_ascii": False})
