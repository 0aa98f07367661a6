"""Messages as the chat page draws them."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from agents.chat import flow_sources, presenters, retries, typed_answers
from agents.chat.schemas import ClosedQuestion, MessageResponse, StartedExecution
from agents.models.conversations import Conversation, Message
from agents.runs import labels
from agents.runs.privacy import restore
from agents.waiting import FOR_PEOPLE, to_show
from approvals import access as approval_access
from approvals import presenters as approval_presenters
from approvals.cards import ApprovalCard
from approvals.models import ApprovalStatus
from flows.services.schemas import QuestionResponse
from flows.status import ENDED, ExecutionStatus
from qadra.core.actors import Actor
from qadra.web import inbox

MAX_QUESTIONS = 100


@dataclass(frozen=True, kw_only=True)
class OpenQuestion:
    question: QuestionResponse
    item: inbox.Item | None = None
    """Its form, as the inbox shows it, if this member can answer it."""
    takes_message: bool = False
    """Whether the next message can be its answer."""


@dataclass(frozen=True, kw_only=True)
class ExecutionCard:
    execution: StartedExecution
    steps: list[tuple[str, str]]
    """The label and the status of each node that has run."""
    error: str | None
    output: dict[str, Any]
    sources: list[flow_sources.FlowSource]
    closed: list[tuple[ClosedQuestion, list[tuple[str, Any]]]]
    """Each question that no longer waits, with the label and the value of each part of its answer."""
    waiting: list[OpenQuestion]


@dataclass(frozen=True, kw_only=True)
class Entry:
    message: MessageResponse
    requests: list[ApprovalCard]
    waiting: list[OpenQuestion]
    """The questions that its run has put to people."""
    started: list[ExecutionCard]
    can_retry: bool
    why_no_retry: str | None

    @property
    def is_live(self) -> bool:
        return not ENDED.issuperset([self.message.status, *(each.status for each in self.message.executions)])

    @property
    def is_working(self) -> bool:
        is_waiting = self.waiting or any(card.approval.status == ApprovalStatus.PENDING for card in self.requests)
        return self.message.status == ExecutionStatus.RUNNING and not is_waiting

    @property
    def steps(self) -> list[tuple[str, str]]:
        """The label and the latest status of each step of its run, as the stream shows them."""
        trace = self.message.run.trace if self.message.run else []
        shown = {labels.of_step(step.name, step.tool, step.target): step for step in trace if step.name != "think"}
        return [(label, step.status) for label, step in shown.items()]


def of(actor: Actor, conversation: Conversation, messages: list[MessageResponse]) -> list[Entry]:
    executions = [execution for message in messages for execution in message.executions]
    waiting = [question for execution in executions for question in to_show(execution.waiting)[:MAX_QUESTIONS]]
    items = {item.id: item for item in inbox.items(actor, [q.wait_id for q in waiting if q.kind in FOR_PEOPLE])}
    cards, entries = _approval_cards(actor, messages), []
    for message in messages:
        is_last = message is messages[-1]  # which spares the queries for the others
        refusal = retries.refusal(conversation, message) if is_last else None
        entry = Entry(
            message=message,
            requests=[cards[each.id] for each in (message.run.approvals if message.run else ()) if each.id in cards],
            waiting=[OpenQuestion(question=question) for question in message.waiting if question.kind == "input"],
            started=[_card(execution, message, items) for execution in message.executions],
            can_retry=is_last and refusal is None,
            why_no_retry=refusal.message if refusal and refusal.code == retries.ALREADY_ACTED else None,
        )
        entries.append(entry)
    return entries


def _approval_cards(actor: Actor, messages: list[MessageResponse]) -> dict[UUID, ApprovalCard]:
    asked = {approval.id: message.id for message in messages if message.run for approval in message.run.approvals}
    rows = list(approval_access.approvals(actor).filter(pk__in=asked))
    cards = {approval.id: ApprovalCard(approval) for approval in approval_presenters.approvals(actor, rows)}
    replies = Message.objects.filter(pk__in=list(asked.values())).defer("content", "partial", "unscrubbed")
    questions = presenters.questions(list(replies))
    for approval_id, card in cards.items():
        card.approval.reason = restore(card.approval.reason, questions[asked[approval_id]])
    return cards


def _card(execution: StartedExecution, message: MessageResponse, items: dict[UUID, inbox.Item]) -> ExecutionCard:
    is_pinned, output, names = message.run is None, dict(execution.output or {}), execution.labels
    if sources := flow_sources.of(output.get("sources")):
        del output["sources"]
    visited = {node_id: node["status"] for node_id, node in execution.node_states.items() if node["visits"]}
    waiting = []
    for question in to_show(execution.waiting)[:MAX_QUESTIONS]:
        item = items.get(question.wait_id)
        takes_message = bool(is_pinned and item and typed_answers.field_of(question))
        waiting.append(OpenQuestion(question=question, item=item, takes_message=takes_message))
    return ExecutionCard(
        execution=execution,
        steps=[(label, visited[node_id]) for node_id, label in names.items() if node_id in visited],
        error=_labelled(execution.error, names) if execution.error else None,
        output={} if is_pinned and message.content else output,
        sources=sources,
        closed=[(question, _parts_of_answer(question)) for question in execution.closed_questions],
        waiting=waiting,
    )


def _labelled(error: str, names: dict[str, str]) -> str:
    """Return an execution's error with the label of the node that failed in place of its id."""
    for node_id, label in names.items():
        if error.startswith(opening := f'node "{node_id}": '):
            return f"“{label}” failed: {error.removeprefix(opening)}"
    return error


def _parts_of_answer(question: ClosedQuestion) -> list[tuple[str, Any]]:
    fields, parts = {field["name"]: field for field in question.fields}, []
    for name, value in (question.answer or {}).items():
        if value not in (None, "") and (question.kind, name) != ("approval", "decided_by"):
            shown = ("Yes" if value else "No") if isinstance(value, bool) else value
            if fields.get(name, {}).get("type") == "file":
                shown = value.get("name", "A file")
            parts.append((fields.get(name, {}).get("label") or name.replace("_", " ").capitalize(), shown))
    return parts
