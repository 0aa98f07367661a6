"""A reply's stream of events. The text that passes through it is kept, in case the reply never finishes."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any
from uuid import UUID

from agents.chat import presenters
from agents.chat.conversations import PendingReply
from agents.models.conversations import Message
from agents.runs import streams as run_streams
from agents.waiting import for_people
from flows.engine import local
from flows.services import streams
from flows.status import ExecutionStatus
from qadra.core import db, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import NotFound
from qadra.llm.replies import without_reasoning

SAVE_SECONDS = 2.0
MAX_PARTIAL_CHARACTERS = 100_000


async def events(actor: Actor, pending: PendingReply) -> AsyncGenerator[list[dict[str, Any]]]:
    message, execution = pending.message, pending.execution
    yield [{"event": "message_started", "data": {"id": str(message.id)}}]
    if execution.is_agent_run:  # if this viewer has left already, a worker's sweep finds the run
        batches = run_streams.follow(actor, execution, start=lambda: local.drive(execution.id))
    else:
        batches = streams.follow(actor, execution, after=pending.after)
    async with aclosing(batches), aclosing(PartialText(message.id)) as partial:
        async for batch in batches:
            told = batch if execution.is_agent_run else run_streams.of_flow(execution, batch)
            await partial.add(told)
            yield told
    with suppress(NotFound):  # the conversation was deleted meanwhile
        yield [{"event": "done", "data": await db.off_loop(_at_rest)(actor, message)}]


class PartialText:
    """The text that a reply's owner has been sent. It is not scrubbed, so only their own message stores it."""

    def __init__(self, message_id: UUID) -> None:
        self._message_id, self._length, self._is_saved, self._saved_at = message_id, 0, True, time.monotonic()
        self._paragraphs: list[list[str]] = []
        self._open: dict[tuple[str | None, str | None], list[str]] = {}
        """The paragraph that the agent, or each node, is writing. Nodes may write side by side."""

    async def add(self, batch: list[dict[str, Any]]) -> None:
        for message in batch:
            data = message["data"]
            writer = data.get("execution_id"), data.get("node_id")
            if message["event"] not in ("token", "node_token"):
                self._open.pop(writer, None)
            elif self._length < MAX_PARTIAL_CHARACTERS:
                if writer not in self._open:
                    self._paragraphs.append(self._open.setdefault(writer, []))
                self._open[writer].append(data["text"])
                self._length, self._is_saved = self._length + len(data["text"]), False
        if time.monotonic() - self._saved_at >= SAVE_SECONDS:
            await self._save()

    async def aclose(self) -> None:
        await self._save()

    async def _save(self) -> None:
        if not self._is_saved:
            paragraphs = (without_reasoning("".join(pieces)) for pieces in self._paragraphs)
            text = jsonvalues.clean_text("\n\n".join(filter(None, paragraphs))[:MAX_PARTIAL_CHARACTERS])
            await db.off_loop(_store)(self._message_id, text)
            self._is_saved, self._saved_at = True, time.monotonic()


def _at_rest(actor: Actor, message: Message) -> dict[str, Any]:
    """Return a reply that has ended or paused. Its answer, or its flow's question, replaces the text that streamed."""
    reply = presenters.message(actor, message.conversation, message.id)
    asks = reply.status == ExecutionStatus.PAUSED and any(for_people(each.waiting) for each in reply.executions)
    if asks or reply.status == ExecutionStatus.COMPLETED:
        _store(message.id, "")
        reply.partial = ""
    return reply.as_json()


def _store(message_id: UUID, text: str) -> None:
    with db.one_write():
        Message.objects.filter(pk=message_id).update(partial=text)
