"""Following an execution as it goes. SSE, the WebSocket and the terminal all read this one stream."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from uuid import UUID

from flows.engine.streaming import subscribers
from flows.models import Execution
from flows.services import access, presenters
from flows.status import AT_REST, ENDED, ExecutionStatus
from qadra.core import db
from qadra.core.actors import Actor

Message = dict[str, Any]

_STATUS_QUERY = (
    "SELECT status, coalesce(head.seq, own.seq) FROM flow_executions AS own "
    "LEFT JOIN flow_heads AS head ON execution_id = id WHERE id = %s"
)

PAGE_SIZE = 500
POLL_SECONDS = 1.0
"""How late an event can be when the channel layer says nothing."""

# Few, so that a crowd of viewers reads in larger batches, and leaves the process and the pool to requests.
_READERS = ThreadPoolExecutor(2, thread_name_prefix="qadra-viewers")


async def follow(
    actor: Actor, execution: Execution, *, after: int = 0, over_pauses: bool = False, poll: float = POLL_SECONDS
) -> AsyncGenerator[list[Message]]:
    """Yield batches of stored events and live tokens, with `done` at each pause or end. A batch is empty when idle."""
    done_sent_at = None
    with subscribers.subscribe(execution.id) as subscription:
        while True:
            status, events = await db.off_loop(_read, threads=_READERS)(actor, execution, after)
            after = events[-1]["seq"] if events else after
            tokens = _take(subscription.tokens, through=after)
            tokens = tokens and await db.off_loop(_visible, threads=_READERS)(actor, execution, tokens)
            batch = _interleaved(events, tokens)
            if status and done_sent_at != after:
                done_sent_at = after
                batch.append({"event": "done", "data": {"status": status.value}})
            yield batch
            if status and (status in ENDED or not over_pauses):
                return
            if len(events) < PAGE_SIZE:
                await subscription.wait(poll)


async def until_at_rest(execution_id: UUID, seconds: float | None) -> None:
    """Return once the execution has ended or paused, or the time is up."""
    with suppress(TimeoutError), subscribers.subscribe(execution_id, only_at_rest=True) as subscription:
        async with asyncio.timeout(seconds):
            while (await db.off_loop(_status_and_seq, threads=_READERS)(execution_id))[0] not in AT_REST:
                await subscription.wait(POLL_SECONDS)


def _status_and_seq(execution_id: UUID) -> tuple[ExecutionStatus, int]:
    """Return an execution's status and last `seq`. One that has been deleted counts as cancelled."""
    for status, seq in db.sql(_STATUS_QUERY, execution_id):
        return ExecutionStatus(status), seq
    return ExecutionStatus.CANCELLED, 0


def _read(actor: Actor, execution: Execution, after: int) -> tuple[ExecutionStatus | None, list[Message]]:
    """Return the next page of events, after a status that is set only if the execution is at rest and all is read."""
    status, last = _status_and_seq(execution.id)
    events = presenters.events(actor, execution, after=after, limit=PAGE_SIZE) if last > after else []
    caught_up = events[-1]["seq"] == last if events else True
    return (status if status in AT_REST and caught_up else None), events


def _visible(actor: Actor, execution: Execution, tokens: list[subscribers.TextDelta]) -> list[subscribers.TextDelta]:
    is_starter = actor.is_system or actor.is_user(execution.started_by_id)
    if (execution.is_agent_run and not is_starter) or access.withheld(actor, [execution]):  # tokens are not scrubbed
        return []
    are_calls_hidden = any(token.is_of_call for token in tokens) and access.withheld(actor, [execution], calls=True)
    return [token for token in tokens if not (are_calls_hidden and token.is_of_call)]


def _take(waiting: deque[subscribers.TextDelta], *, through: int) -> list[subscribers.TextDelta]:
    taken = []
    while waiting and waiting[0].after <= through:
        taken.append(waiting.popleft())
    return taken


def _interleaved(events: list[Message], tokens: list[subscribers.TextDelta]) -> list[Message]:
    """Merge events and tokens, putting each token straight after the commit that came before it."""
    placed = [(event["seq"], event) for event in events]
    for token in tokens:
        placed.append((token.after, {"event": "node_token", "data": {"node_id": token.node_id, "text": token.text}}))
    return [message for _, message in sorted(placed, key=lambda pair: pair[0])]
