"""Starting, continuing and deleting conversations."""

import textwrap
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4, uuid5

from django.db.models import Max, QuerySet

from agents import asking, catalog, direct_runs
from agents.builtin import flow_tool
from agents.builtin.context import RunRequest
from agents.chat import history, presenters, retries, typed_answers
from agents.chat.schemas import MessageResponse, NewConversation, NewMessage
from agents.models.conversations import Conversation, Message, ReplyExecution
from agents.models.runs import Run
from agents.runs.privacy import KeyedVault
from agents.tools.contract import ChatReply
from flows.models import Execution, Question
from flows.services import access as flow_access
from flows.services import executions, provenance, replay
from flows.services import presenters as flows
from flows.status import ENDED
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Invalid


@dataclass(frozen=True)
class PendingReply:
    """A reply that is being written, whether or not anyone waits for it."""

    message: Message
    execution: Execution
    """That of the pinned flow, or of the reply's run."""
    after: int = 0
    """The `seq` of the execution's last event that came before this request."""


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


def send(actor: Actor, conversation: Conversation, new: NewMessage, *, key: str | None = None) -> PendingReply:
    """Store a member's message and start its reply. A message that is refused is not stored.

    If the conversation has had a message with this idempotency key, return that one's reply.
    """
    if not conversation.flow_id and (name := "input" if new.input else "wait_id" if new.wait_id else None):
        raise Invalid(f'"{name}" is for a conversation that is pinned to a flow')
    if new.wait_id:
        return _answer(actor, conversation, new)
    reply_id = uuid5(conversation.id, executions.digest(key)) if key else uuid4()
    reply = _reply_to(actor, conversation, new.content, reply_id)
    with db.writing():
        locked = _lock(conversation)
        if key and (earlier := locked.messages.filter(pk=reply_id).first()):
            return _sent_already(earlier, new.content)
        if not locked.flow_id:
            return _ask(actor, locked, reply)
        flow = flow_access.flow(actor, locked.flow_id)
        if new.if_unfinished == "refuse" and _started(locked).filter(execution__completed_at=None).exists():
            cause = "the flow has not finished with an earlier message; answer its question, wait for it, or stop it"
            raise Conflict(cause, code="flow_unfinished")
        message = _append(locked, new.content, id=reply_id)
        return PendingReply(message, flow_tool.start_for_reply(actor, flow, new.input, reply))


def retry(actor: Actor, conversation: Conversation, failed: MessageResponse) -> PendingReply:
    """Send a failed reply's message again. An agent starts afresh, and a pinned flow goes on from its failed node."""
    if refusal := retries.refusal(conversation, failed):
        raise refusal
    [question] = presenters.latest(actor, conversation, 1, before=failed.id)
    reply = _reply_to(actor, conversation, question.content, uuid4(), before=question.id)
    with db.writing():
        locked = _lock(conversation)
        if refusal := retries.refusal(locked, failed):  # again, since the second click of two has waited for the lock
            raise refusal
        if failed.run:
            return _ask(actor, locked, reply)
        execution = replay.retry(actor, flow_access.execution(actor, failed.executions[0].id))
        message = _append(locked, question.content, id=reply.message_id)
        ReplyExecution.objects.create(execution=execution, message=message)
        return PendingReply(message, execution, after=execution.seq)


def stop(actor: Actor, message: MessageResponse) -> None:
    """Cancel a reply's run, and the executions that it started."""
    stopped = bool(message.run and asking.stop(actor, Run.objects.get(pk=message.run.id)))
    for execution in message.executions:
        if execution.status not in ENDED:
            executions.cancel(actor, flow_access.execution(actor, execution.id))
            stopped = True
    if not stopped:
        raise Conflict("the reply has ended already", code="already_ended")


def _reply_to(
    actor: Actor, conversation: Conversation, question: str, reply_id: UUID, *, before: UUID | None = None
) -> ChatReply:
    earlier = presenters.latest(actor, conversation, history.MAX_MESSAGES, before=before)
    history.carry_provenance(conversation, earlier)
    turns = history.turns(earlier)
    return ChatReply(message_id=reply_id, conversation_id=conversation.id, question=question, history=turns)


def _ask(actor: Actor, locked: Conversation, reply: ChatReply) -> PendingReply:
    definition = catalog.for_asking(actor, locked.agent) if locked.agent else catalog.ASSISTANT
    connection = locked.connection or None
    asking.check_connection(actor, definition, connection)
    request = RunRequest(
        agent=definition.name, question=reply.question, connection=connection, history=reply.history, reply=reply
    )
    execution = direct_runs.create(actor, request, KeyedVault())
    provenance.record([execution.id], flow_tool.conversation_sources(actor, locked.id))
    return PendingReply(_append(locked, reply.question, id=reply.message_id, run_id=execution.id), execution)


def _answer(actor: Actor, conversation: Conversation, new: NewMessage) -> PendingReply:
    """Answer a pinned flow's question. No message is added: the answer shows in the reply that asked."""
    if new.input:
        raise Invalid('a message with "wait_id" starts no flow, so it takes no "input"')
    assert new.wait_id
    family = Question.objects.filter(pk=new.wait_id).values("root_id")
    link = db.one(_started(conversation).filter(execution__in=family), "question in this conversation")
    [now] = flows.executions(actor, [link.execution])
    if (question := next((each for each in now.waiting if each.wait_id == new.wait_id), None)) is None:
        raise Conflict("this question has been answered, or no longer waits", code="not_waiting")
    executions.answer(actor, link.execution, typed_answers.answer_from(question, new.content), wait_id=new.wait_id)
    assert link.message
    return PendingReply(link.message, link.execution, after=now.seq)


def _sent_already(reply: Message, content: str) -> PendingReply:
    if not reply.conversation.messages.filter(position=reply.position - 1, content=content).exists():
        raise Conflict("this Idempotency-Key was used with another message", code="idempotency_conflict")
    ids = [reply.run_id] if reply.run_id else list(reply.started.values_list("execution", flat=True))
    return PendingReply(reply, db.one(Execution.objects.filter(pk__in=ids), "execution"))


def _started(conversation: Conversation) -> QuerySet[ReplyExecution]:
    return ReplyExecution.objects.filter(message__conversation=conversation.pk)


def _lock(conversation: Conversation) -> Conversation:
    return db.one(Conversation.objects.select_for_update().filter(pk=conversation.pk), "conversation")


def _append(locked: Conversation, content: str, **fields: Any) -> Message:
    """Store the member's message and an empty reply after it, and return the reply."""
    if not locked.title:
        locked.title = textwrap.wrap(" ".join(content[:200].split()), 80, max_lines=1, placeholder="…")[0]
        locked.save(update_fields=["title"])
    last = locked.messages.aggregate(last=Max("position", default=0))["last"]
    locked.messages.create(position=last + 1, role=Message.Role.USER, content=content)
    return locked.messages.create(position=last + 2, role=Message.Role.ASSISTANT, **fields)
