"""Reading a conversation for its owner. A flow's progress is read from its execution, so it survives any restart."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from agents.chat.schemas import ConversationDetail, ConversationResponse, MessageResponse, StartedExecution
from agents.models.conversations import Conversation, Message, ReplyExecution
from agents.runs import presenters as runs
from agents.runs.privacy import restore
from agents.runs.schemas import RunResponse
from flows.graph.templates import as_text
from flows.models import Execution
from flows.services import presenters as flows
from flows.status import ExecutionStatus
from qadra.core import db
from qadra.core.actors import Actor

MAX_MESSAGES = 100


def conversation(row: Conversation) -> ConversationResponse:
    values = {name: getattr(row, name) for name in ("id", "title", "flow_id", "created_at")}
    return ConversationResponse(**values, agent=row.agent or None, connection=row.connection or None)


def detail(actor: Actor, row: Conversation) -> ConversationDetail:
    return ConversationDetail(**dict(conversation(row)), messages=latest(actor, row))


def latest(actor: Actor, row: Conversation, limit: int = MAX_MESSAGES) -> list[MessageResponse]:
    return messages(actor, list(row.messages.select_related("run").order_by("-position")[:limit])[::-1])


def message(actor: Actor, row: Conversation, message_id: UUID) -> MessageResponse:
    found = Message.objects.filter(conversation=row.pk, pk=message_id).select_related("run")
    return messages(actor, [db.one(found, "message")])[0]


def messages(actor: Actor, rows: Sequence[Message]) -> list[MessageResponse]:
    """Present messages. Fetch them with `select_related("run")`, since a reply and its run are written together."""
    replies, asked = [row for row in rows if row.run], questions(rows)
    runs_by_id = {
        run.id: run if run.withheld else runs.with_fields(run, restore(run.as_json(), asked[row.id]) | row.unscrubbed)
        for row, run in zip(replies, runs.runs(actor, [row.run for row in replies if row.run]), strict=True)
    }
    reply_of = dict(ReplyExecution.objects.filter(message__in=rows).values_list("execution", "message"))
    found = Execution.objects.filter(pk__in=reply_of).defer("flow_snapshot").order_by("created_at")
    started = defaultdict(list)
    for execution in flows.executions(actor, list(found)):
        started[reply_of[execution.id]].append(StartedExecution.model_validate(execution))
    return [_response(row, runs_by_id[row.run_id] if row.run_id else None, started[row.id]) for row in rows]


def questions(rows: Sequence[Message]) -> dict[UUID, str]:
    """Return, for each of a conversation's replies that has a run, the message that it answers."""
    replies = {row.position - 1: row.id for row in rows if row.run_id}
    asked = Message.objects.filter(conversation__in={row.conversation_id for row in rows}, position__in=replies)
    return {replies[position]: content or "" for position, content in asked.values_list("position", "content")}


def _response(row: Message, run: RunResponse | None, started: list[StartedExecution]) -> MessageResponse:
    status, error = ExecutionStatus.COMPLETED, None
    if run:
        status, error = ExecutionStatus(run.status), run.error
    elif started:
        status, error = started[0].status, started[0].error
        _store_answer(row, started[0])
    elif row.content is None:
        status, error = ExecutionStatus.FAILED, "the flow has been deleted"
    base = {"id": row.id, "role": row.role, "content": row.content or "", "created_at": row.created_at}
    return MessageResponse.model_validate(base | {"status": status, "error": error, "run": run, "executions": started})


def _store_answer(row: Message, execution: StartedExecution) -> None:
    """Copy a flow's answer into the reply when it is first read, so that the reply outlives the flow."""
    if row.content is None and execution.output is not None:
        row.content = as_text(execution.output.get("answer"))
        with db.one_write():
            Message.objects.filter(pk=row.pk).update(content=row.content)
