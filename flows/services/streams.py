"""Following an execution as it goes. SSE, the WebSocket and the terminal all read this one stream."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any
from uuid import UUID

from flows.engine.streaming import subscribers
from flows.models import Execution
from flows.services import access
from flows.services.event_reader import EventReader
from flows.status import AT_REST, ENDED, ExecutionStatus
from qadra.core import db, fairness, readers
from qadra.core.actors import Actor
from qadra.core.fairness import Share

Message = dict[str, Any]

_STATUS_QUERY = (
    "SELECT status, coalesce(head.seq, own.seq) FROM flow_executions AS own "
    "LEFT JOIN flow_heads AS head ON execution_id = id WHERE id = %s"
)

POLL_SECONDS = 1.0
"""How late an event can be when the channel layer says nothing."""


async def follow(
    actor: Actor,
    execution: Execution,
    *,
    after: int = 0,
    over_pauses: bool = False,
    poll: float = POLL_SECONDS,
    brief: bool = False,
) -> AsyncGenerator[list[Message]]:
    """Yield batches of stored events and live tokens, with `done` at each pause or end. A batch is empty when idle."""
    done_sent_at, reader = None, EventReader(actor, execution, after=after, brief=brief)
    share = Share(execution.tenant_id, execution.flow_id)
    with subscribers.subscribe(execution.id) as subscription:
        while True:
            status, last, events = await readers.run(share, _read, reader, execution.id)
            tokens = _take(subscription.tokens, through=reader.after)
            tokens = tokens and await readers.run(share, _visible, actor, execution, tokens)
            batch = _interleaved(events, tokens)
            if status and done_sent_at != reader.after:
                done_sent_at = reader.after
                batch.append({"event": "done", "data": {"status": status.value}})
            yield batch
            if status and (status in ENDED or not over_pauses):
                return
            if not events or reader.after >= last:
                await subscription.wait(poll)


async def until_at_rest(execution_id: UUID, seconds: float | None) -> None:
    """Return once the execution has ended or paused, or the time is up."""
    with suppress(TimeoutError), subscribers.subscribe(execution_id, only_at_rest=True) as subscription:
        async with asyncio.timeout(seconds):
            while (await readers.run(fairness.current.get(), status_and_seq, execution_id))[0] not in AT_REST:
                await subscription.wait(POLL_SECONDS)


def status_and_seq(execution_id: UUID) -> tuple[ExecutionStatus, int]:
    """Return an execution's status and last `seq`. One that has been deleted counts as cancelled."""
    for status, seq in db.sql(_STATUS_QUERY, execution_id):
        return ExecutionStatus(status), seq
    return ExecutionStatus.CANCELLED, 0


def _read(reader: EventReader, execution_id: UUID) -> tuple[ExecutionStatus | None, int, list[Message]]:
    """Return a status only if the execution is at rest and all is read, its last `seq`, and the next events."""
    status, last = status_and_seq(execution_id)
    events = reader.next_part() if last > reader.after else []
    caught_up = reader.after == last if events else True
    return (status if status in AT_REST and caught_up else None), last, events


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
