"""Reading a conversation for its owner. A flow's progress is read from its execution, so it survives any restart."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from agents.chat import closed_questions
from agents.chat.schemas import ConversationDetail, ConversationResponse, MessageResponse, StartedExecution
from agents.models.conversations import Conversation, Message, ReplyExecution
from agents.runs import labels
from agents.runs import presenters as runs
from agents.runs.privacy import restore
from agents.runs.schemas import RunResponse
from flows.graph.templates import as_text
from flows.models import Execution
from flows.services import presenters as flows
from flows.services.schemas import QuestionResponse
from flows.status import ExecutionStatus
from qadra.core import db
from qadra.core.actors import Actor

MAX_MESSAGES = 100


def conversation(row: Conversation) -> ConversationResponse:
    values = {name: getattr(row, name) for name in ("id", "title", "flow_id", "created_at")}
    return ConversationResponse(**values, agent=row.agent or None, connection=row.connection or None)


def detail(actor: Actor, row: Conversation) -> ConversationDetail:
    return ConversationDetail(**dict(conversation(row)), messages=latest(actor, row))


def latest(
    actor: Actor, row: Conversation, limit: int = MAX_MESSAGES, *, before: UUID | None = None
) -> list[MessageResponse]:
    """Return a conversation's last messages, or the last ones before a message, oldest first."""
    rows = row.messages.select_related("run").order_by("-position")
    if before:
        rows = rows.filter(position__lt=db.one(row.messages.filter(pk=before).only("position"), "message").position)
    return messages(actor, list(rows[:limit])[::-1])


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
    started, hidden = _started(actor, rows)
    hidden |= {row.id for row in replies if row.run_id and runs_by_id[row.run_id].withheld}
    waiting = _waiting(actor, [run.id for run in runs_by_id.values() if not run.completed_at])
    responses = [_response(row, runs_by_id[row.run_id] if row.run_id else None, started[row.id]) for row in rows]
    for row, response in zip(rows, responses, strict=True):
        for question in waiting.get(row.run_id, []) if row.run_id else []:
            shown = restore(question.model_dump(include={"prompt", "details"}), asked[row.id])
            response.waiting.append(question.model_copy(update=shown))
        if response.status != ExecutionStatus.COMPLETED and row.id not in hidden:
            response.partial = row.partial
    return responses


def questions(rows: Sequence[Message]) -> dict[UUID, str]:
    """Return, for each of a conversation's replies that has a run, the message that it answers."""
    replies = {row.position - 1: row.id for row in rows if row.run_id}
    asked = Message.objects.filter(conversation__in={row.conversation_id for row in rows}, position__in=replies)
    return {replies[position]: content or "" for position, content in asked.values_list("position", "content")}


def _started(actor: Actor, rows: Sequence[Message]) -> tuple[dict[UUID, list[StartedExecution]], set[UUID]]:
    """Return the executions of each message, and the ids of the messages that have one which is withheld."""
    reply_of = dict(ReplyExecution.objects.filter(message__in=rows).values_list("execution", "message"))
    found = list(Execution.objects.filter(pk__in=reply_of).order_by("created_at"))
    presented = flows.executions(actor, found)
    closed = closed_questions.by_root(actor, [each.id for each in presented if not each.withheld])
    started = defaultdict(list)
    for row, execution in zip(found, presented, strict=True):
        more = {"labels": labels.in_order(row), "closed_questions": closed.get(row.id, [])}
        started[reply_of[row.id]].append(StartedExecution.model_validate(execution).model_copy(update=more))
    return started, {reply_of[each.id] for each in presented if each.withheld}


def _waiting(actor: Actor, run_ids: list[UUID]) -> dict[UUID, list[QuestionResponse]]:
    """Return the open questions of these runs, each of which has an execution with its id."""
    found = Execution.objects.filter(pk__in=run_ids).defer(*flows.LARGE_COLUMNS)
    return {execution.id: execution.waiting for execution in flows.summaries(actor, list(found))}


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
