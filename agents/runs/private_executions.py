"""The executions that a conversation starts. Their contents are its owner's alone."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from typing import Any
from uuid import UUID

from agents.models.conversations import Message, PrivateExecution
from flows.models import Execution, Flow
from flows.services import executions
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import NotFound
from qadra.llm.completion import ChatMessage

_PROGRESS = ("node_id", "text", "handle", "kind", "wait_id", "prompt", "fields", "role", "error", "output")


def start(
    actor: Actor, flow: Flow, given: dict[str, Any], reply_id: UUID, said: str, earlier: Sequence[ChatMessage]
) -> Execution:
    """One transaction, so that the execution is never there unscreened."""
    context = {"user_message": said, "history": [asdict(turn) for turn in earlier]}
    with db.writing():
        if not Message.objects.filter(pk=reply_id).exists():
            raise NotFound("the conversation has been deleted")
        execution = executions.start(actor, flow, given | context)
        PrivateExecution.objects.create(execution=execution, owner=actor.user, message_id=reply_id)
    return execution


def visibility_filter(actor: Actor, root_ids: Collection[UUID]) -> Iterable[UUID]:
    return PrivateExecution.objects.filter(pk__in=root_ids).exclude(owner=actor.user).values_list("pk", flat=True)


def copy_to_replay(origin: Execution, execution: Execution, **_: Any) -> None:
    """A retry or a fork holds a copy of what was said."""
    if private := PrivateExecution.objects.filter(pk=origin.root_id).first():
        PrivateExecution.objects.create(execution=execution, owner_id=private.owner_id)


def progress(execution: Execution, batch: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An execution's events as a reply's stream carries them: without state, and naming their execution."""
    origin = {"execution_id": str(execution.id), "flow_name": execution.flow_name}
    return [
        {"event": each["event"], "data": origin | {key: each["data"][key] for key in _PROGRESS if key in each["data"]}}
        for each in batch
        if each["event"] != "done"
    ]
