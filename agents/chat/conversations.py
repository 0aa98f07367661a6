"""Starting, continuing and deleting conversations."""

import textwrap
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db.models import Max

from agents import asking, catalog
from agents.chat import presenters
from agents.chat.schemas import MessageResponse, NewConversation, NewMessage
from agents.models.conversations import Conversation, Message
from agents.models.runs import Run, RunStatus
from agents.runs import private_executions, records
from agents.runs.context import EventHandler, RunContext, RunRequest
from agents.runs.prompts import clip
from flows.models import Execution
from flows.services import access as flow_access
from flows.services import executions
from flows.status import ENDED
from qadra.core import db, eventloop, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Invalid
from qadra.llm.completion import ChatMessage

MAX_HISTORY_MESSAGES = 40


@dataclass(frozen=True)
class PendingReply:
    """A reply that is being written, whether or not anyone waits for it."""

    message: Message
    writer: Future[Run] | Execution


def create(actor: Actor, new: NewConversation) -> Conversation:
    if new.flow_id and new.agent:
        raise Invalid("a conversation can be pinned to a flow or to an agent, not to both")
    if new.connection and not new.agent:
        raise Invalid('"connection" is for a conversation with an agent')
    if new.flow_id:
        flow_access.require_run(actor, flow_access.flow(actor, new.flow_id))
    if new.agent:
        asking.check_connection(actor, catalog.for_asking(actor, new.agent), new.connection)
    assert actor.user
    pinned_to = {"flow_id": new.flow_id, "agent": new.agent or "", "connection": new.connection or ""}
    with db.one_write():
        return Conversation.objects.create(tenant=actor.tenant, owner=actor.user, title=new.title, **pinned_to)


def delete(conversation: Conversation) -> None:
    with db.writing():
        conversation.delete()


def send(actor: Actor, conversation: Conversation, new: NewMessage, on_event: EventHandler) -> PendingReply:
    """Store a member's message and start its reply. A message that is refused is not stored."""
    question = new.content
    history = _history(presenters.latest(actor, conversation, MAX_HISTORY_MESSAGES))
    if conversation.flow_id:
        flow = flow_access.flow(actor, conversation.flow_id)
        with db.writing():
            reply = _append(conversation, question)
            return PendingReply(reply, private_executions.start(actor, flow, new.input, reply.id, question, history))
    if new.input:
        raise Invalid('"input" is for a conversation that is pinned to a flow')
    definition = catalog.for_asking(actor, conversation.agent) if conversation.agent else catalog.ASSISTANT
    connection, reply_id = conversation.connection or None, uuid4()
    asking.check_connection(actor, definition, connection)
    request = RunRequest(
        actor=actor, question=question, connection=connection, history=history, message_id=reply_id, on_event=on_event
    )
    with db.writing():
        context = RunContext(definition.name, request)
        reply = _append(conversation, question, id=reply_id, run=context.run)
    return PendingReply(reply, eventloop.submit(context.execute(definition.function, on_close=_write_reply)))


def stop(actor: Actor, message: MessageResponse) -> None:
    """Cancel a reply's run, and the executions that it started."""
    stopped = bool(message.run and records.close(message.run.id, RunStatus.CANCELLED))
    for execution in message.executions:
        if execution.status not in ENDED:
            executions.cancel(actor, flow_access.execution(actor, execution.id))
            stopped = True
    if not stopped:
        raise Conflict("the reply has ended already", code="already_ended")


def _append(conversation: Conversation, content: str, **fields: Any) -> Message:
    """Store the member's message and an empty reply after it, and return the reply."""
    locked = db.one(Conversation.objects.select_for_update().filter(pk=conversation.pk), "conversation")
    if not locked.title:
        locked.title = textwrap.wrap(" ".join(content[:200].split()), 80, max_lines=1, placeholder="…")[0]
        locked.save(update_fields=["title"])
    last = locked.messages.aggregate(last=Max("position", default=0))["last"]
    locked.messages.create(position=last + 1, role=Message.Role.USER, content=content)
    return locked.messages.create(position=last + 2, role=Message.Role.ASSISTANT, **fields)


def _write_reply(context: RunContext) -> None:
    Message.objects.filter(run=context.run).update(content=context.result.answer or "")


def _history(messages: list[MessageResponse]) -> list[ChatMessage]:
    """Return the latest exchanges that fit, except unanswered ones: some models insist that the roles alternate."""
    turns: list[ChatMessage] = []
    budget = settings.QADRA_AGENT_CONTEXT_CHARACTERS
    for message, reply in reversed(list(zip(messages[::2], messages[1::2], strict=True))):
        if answer := _history_text(reply):
            question, answer = clip(message.content, budget // 2), clip(answer, budget // 2)
            exchange = [ChatMessage("user", question), ChatMessage("assistant", answer)]
            if turns and sum(len(turn.content) for turn in (*exchange, *turns)) > budget:
                break
            turns[:0] = exchange
    return turns


def _history_text(reply: MessageResponse) -> str:
    """Return a reply's text for the model, with its SQL for follow-ups and the results of flows that have ended."""
    if reply.run is None:
        return reply.content
    notes = [
        f'(The flow "{each.flow_name}" is {each.status}: {clip(jsonvalues.dumps(each.output or each.error), 2000)})'
        for each in reply.executions
        if each.status in ENDED
    ]
    query = [f"```sql\n{reply.run.sql}\n```"] if reply.run.sql and reply.content else []
    return "\n".join(filter(None, [*query, reply.content, *notes]))
