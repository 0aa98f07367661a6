"""Starting, continuing and deleting conversations."""

import textwrap
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db.models import Max

from agents import asking, catalog, direct_runs
from agents.builtin import flow_tool
from agents.builtin.context import RunRequest
from agents.chat import presenters
from agents.chat.schemas import MessageResponse, NewConversation, NewMessage
from agents.models.conversations import Conversation, Message
from agents.models.runs import Run
from agents.runs.privacy import KeyedVault
from agents.runs.prompts import clip
from agents.tools.contract import ChatReply
from flows.models import Execution
from flows.services import access as flow_access
from flows.services import executions, provenance
from flows.status import ENDED
from qadra.core import db, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Invalid
from qadra.llm.completion import ChatMessage

MAX_HISTORY_MESSAGES = 40


@dataclass(frozen=True)
class PendingReply:
    """A reply that is being written, whether or not anyone waits for it."""

    message: Message
    execution: Execution
    """That of the pinned flow, or of the reply's run."""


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


def delete(actor: Actor, conversation: Conversation) -> None:
    """Delete a conversation, and stop its unfinished replies, which could otherwise act on an approval much later."""
    unfinished = list(Run.objects.filter(pk__in=conversation.messages.values("run"), completed_at=None))
    with db.writing():
        conversation.delete()
    for run in unfinished:
        asking.stop(actor, run)


def send(actor: Actor, conversation: Conversation, new: NewMessage) -> PendingReply:
    """Store a member's message and start its reply. A message that is refused is not stored."""
    question, earlier = new.content, presenters.latest(actor, conversation, MAX_HISTORY_MESSAGES)
    reply = ChatReply(message_id=uuid4(), conversation_id=conversation.id, question=question, history=_history(earlier))
    _carry_provenance(conversation, earlier)
    if conversation.flow_id:
        flow = flow_access.flow(actor, conversation.flow_id)
        with db.writing():
            message = _append(conversation, question, id=reply.message_id)
            return PendingReply(message, flow_tool.start_for_reply(actor, flow, new.input, reply))
    if new.input:
        raise Invalid('"input" is for a conversation that is pinned to a flow')
    definition = catalog.for_asking(actor, conversation.agent) if conversation.agent else catalog.ASSISTANT
    connection = conversation.connection or None
    asking.check_connection(actor, definition, connection)
    request = RunRequest(
        agent=definition.name, question=question, connection=connection, history=reply.history, reply=reply
    )
    with db.writing():
        execution = direct_runs.create(actor, request, KeyedVault())
        provenance.record([execution.id], flow_tool.conversation_sources(actor, conversation.id))
        return PendingReply(_append(conversation, question, id=reply.message_id, run_id=execution.id), execution)


def stop(actor: Actor, message: MessageResponse) -> None:
    """Cancel a reply's run, and the executions that it started."""
    stopped = bool(message.run and asking.stop(actor, Run.objects.get(pk=message.run.id)))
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


def _carry_provenance(conversation: Conversation, messages: list[MessageResponse]) -> None:
    """Add to a conversation's provenance what these replies have read, since its next reply may repeat any of it."""
    runs = [message.run.id for message in messages if message.run]
    started = [execution.id for message in messages for execution in message.executions]
    if subject_ids := [*runs, *started]:
        # A connection with no roles is left out, or to delete it would close every later request to all approvers.
        with_roles = {provenance.connection(row.pk) for row in conversation.tenant.connections.all() if row.roles}
        read = provenance.data_sources(subject_ids)
        provenance.record(
            [conversation.id], {each for each in read if each.kind == provenance.Kind.KNOWLEDGE or each in with_roles}
        )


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
