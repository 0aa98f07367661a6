"""The executions that a conversation starts. Only the conversation's owner may see their contents."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from typing import Any
from uuid import UUID

from agents.access import Provenance
from agents.models.conversations import Message, PrivateExecution
from flows.models import Execution, Flow
from flows.services import executions
from knowledge import access as knowledge_access
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import NotFound
from qadra.llm.completion import ChatMessage

_STREAMED_KEYS = ("node_id", "text", "handle", "kind", "wait_id", "prompt", "fields", "role", "error", "output")


def start(
    actor: Actor, flow: Flow, values: dict[str, Any], reply_id: UUID, question: str, history: Sequence[ChatMessage]
) -> Execution:
    """Start a flow for a reply and mark it private in one transaction, so that nobody else can ever see it."""
    context = {"user_message": question, "history": [asdict(turn) for turn in history]}
    with db.writing():
        if not Message.objects.filter(pk=reply_id).exists():
            raise NotFound("the conversation has been deleted")
        execution = executions.start(actor, flow, values | context)
        PrivateExecution.objects.create(execution=execution, owner=actor.user, message_id=reply_id)
        if history:
            knowledge_access.record(execution.id, _marks_of_conversation(actor, reply_id))
    return execution


def _marks_of_conversation(actor: Actor, reply_id: UUID) -> set[str]:
    """Return the marks of what a conversation has retrieved, since a flow may store its history as facts.

    Those that its owner can no longer read are left out, or every later reply would be withheld from them.
    """
    replies = Message.objects.filter(conversation__messages=reply_id)
    read = Provenance(executions=set(PrivateExecution.objects.filter(message__in=replies).values_list("pk", flat=True)))
    for provenance in replies.exclude(run=None).values_list("run__provenance", flat=True):
        read.include(Provenance.model_validate(provenance))
    marks = read.marks()
    return marks - knowledge_access.unreadable(actor, marks)


def visibility_filter(actor: Actor, root_ids: Collection[UUID]) -> Iterable[UUID]:
    return PrivateExecution.objects.filter(pk__in=root_ids).exclude(owner=actor.user).values_list("pk", flat=True)


def copy_to_replay(origin: Execution, execution: Execution, **_: Any) -> None:
    """Make a retry or a fork of a private execution private too, since it holds a copy of the conversation."""
    if private := PrivateExecution.objects.filter(pk=origin.root_id).first():
        PrivateExecution.objects.create(execution=execution, owner_id=private.owner_id)


def progress(execution: Execution, batch: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Convert an execution's events for a reply's stream: drop the state, and name the execution."""
    origin = {"execution_id": str(execution.id), "flow_name": execution.flow_name}
    events = ((message["event"], message["data"]) for message in batch if message["event"] != "done")
    return [
        {"event": event, "data": origin | {key: data[key] for key in _STREAMED_KEYS if key in data}}
        for event, data in events
    ]
