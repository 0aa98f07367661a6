"""Following an execution as it goes. SSE, the WebSocket and the terminal all read this one stream."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from flows import access, viewing
from flows.engine import live
from flows.models import Execution
from flows.status import AT_REST, ENDED, Status
from qadra.core import db
from qadra.core.actors import Actor

Message = dict[str, Any]

PAGE = 500
POLL_SECONDS = 1.0
"""How late an event can be when the channel layer says nothing."""


class _Reading(NamedTuple):
    status: Status | None
    """Set if the execution is at rest, and there is nothing more to read."""
    events: list[Message]


async def follow(
    actor: Actor, execution: Execution, *, after: int = 0, over_pauses: bool = False, poll: float = POLL_SECONDS
) -> AsyncGenerator[list[Message]]:
    """Batches of stored events and live tokens, with `done` at each rest. An empty batch says that all is quiet."""
    said_done_at = None
    async with live.watching(execution.id) as watch:
        while True:
            status, events = await db.off_loop(_read)(actor, execution, after)
            after = events[-1]["seq"] if events else after
            tokens = _take(watch.tokens, through=after)
            if tokens and await db.off_loop(access.withheld)(actor, [execution]):
                tokens = []
            batch = _interleaved(events, tokens)
            if status and said_done_at != after:
                said_done_at = after
                batch.append({"event": "done", "data": {"status": status.value}})
            yield batch
            if status and (status in ENDED or not over_pauses):
                return
            if len(events) < PAGE:
                await watch.wait(poll)


async def until_at_rest(execution_id: UUID, seconds: float | None) -> None:
    """Return once the execution has ended or paused, or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), live.watching(execution_id) as watch:
            while (await db.off_loop(_standing)(execution_id))[0] not in AT_REST:
                await watch.wait(POLL_SECONDS)


def _standing(execution_id: UUID) -> tuple[Status, int]:
    """One that has been deleted is taken as cancelled."""
    row = Execution.objects.filter(pk=execution_id).values_list("status", "seq").first()
    return (Status(row[0]), row[1]) if row else (Status.CANCELLED, 0)


def _read(actor: Actor, execution: Execution, after: int) -> _Reading:
    # An execution comes to rest with its checkpoint, so that `seq` is its last event unless it has resumed since.
    status, last = _standing(execution.id)
    events = viewing.events(actor, execution, after=after, limit=PAGE)
    caught_up = events[-1]["seq"] == last if events else True
    return _Reading(status if status in AT_REST and caught_up else None, events)


def _take(waiting: deque[live.Token], *, through: int) -> list[live.Token]:
    taken = []
    while waiting and waiting[0].after <= through:
        taken.append(waiting.popleft())
    return taken


def _interleaved(events: list[Message], tokens: list[live.Token]) -> list[Message]:
    """Each token comes straight after the commit that started its node."""
    placed = [(event["seq"], event) for event in events]
    for token in tokens:
        placed.append((token.after, {"event": "node_token", "data": {"node_id": token.node_id, "text": token.text}}))
    return [message for _, message in sorted(placed, key=lambda pair: pair[0])]
