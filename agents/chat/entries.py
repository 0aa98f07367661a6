"""Messages as the chat page draws them."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from agents.chat import flow_sources, presenters, retries, typed_answers
from agents.chat.schemas import MessageResponse, StartedExecution
from agents.models.conversations import Conversation, Message
from agents.runs import labels
from agents.runs.privacy import restore
from agents.waiting import FOR_PEOPLE, for_people, to_show
from approvals import access as approval_access
from approvals import presenters as approval_presenters
from approvals.cards import ApprovalCard
from approvals.models import ApprovalStatus
from flows.services.schemas import QuestionResponse
from flows.status import ENDED, ExecutionStatus
from qadra.core import file_references
from qadra.core.actors import Actor
from qadra.web import cards

MAX_QUESTIONS = 100


@dataclass(frozen=True, kw_only=True)
class ExecutionCard:
    execution: StartedExecution
    steps: list[tuple[str, str]]
    """The label and the status of each node that has run."""
    error: str | None
    output: dict[str, Any]
    files: list[file_references.Reference]
    """Those in its output, which are offered even where the rest of that is not shown."""
    sources: list[flow_sources.FlowSource]
    questions: list[cards.Card]
    """Its questions and approvals, open or closed, in the order in which they were asked."""
    take_message: set[UUID]
    """The questions that the next message could answer."""
    budget_waits: list[QuestionResponse]


@dataclass(frozen=True, kw_only=True)
class Entry:
    message: MessageResponse
    requests: list[ApprovalCard]
    waiting: list[QuestionResponse]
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
    asked = cards.of(actor, [id for execution in executions for id in _question_ids(execution)])
    requested, entries = _approval_cards(actor, messages), []
    for message in messages:
        is_last = message is messages[-1]  # which spares the queries for the others
        refusal = retries.refusal(conversation, message) if is_last else None
        approvals = message.run.approvals if message.run else []
        entry = Entry(
            message=message,
            requests=[requested[each.id] for each in approvals if each.id in requested],
            waiting=[question for question in message.waiting if question.kind == "input"],
            started=[_card(execution, message, asked) for execution in message.executions],
            can_retry=is_last and refusal is None,
            why_no_retry=refusal.message if refusal and refusal.code == retries.ALREADY_ACTED else None,
        )
        entries.append(entry)
    return entries


def _approval_cards(actor: Actor, messages: list[MessageResponse]) -> dict[UUID, ApprovalCard]:
    asked = {approval.id: message.id for message in messages if message.run for approval in message.run.approvals}
    rows = list(approval_access.approvals(actor).filter(pk__in=asked))
    found = {approval.id: ApprovalCard(approval) for approval in approval_presenters.approvals(actor, rows)}
    replies = Message.objects.filter(pk__in=list(asked.values())).defer("content", "partial", "unscrubbed")
    questions = presenters.questions(list(replies))
    for approval_id, card in found.items():
        card.approval.reason = restore(card.approval.reason, questions[asked[approval_id]])
    return found


def _question_ids(execution: StartedExecution) -> set[UUID]:
    closed = (question.wait_id for question in execution.closed_questions)
    return {*closed, *(question.wait_id for question in for_people(execution.waiting)[:MAX_QUESTIONS])}


def _card(execution: StartedExecution, message: MessageResponse, asked: dict[UUID, cards.Card]) -> ExecutionCard:
    is_pinned, output, names = message.run is None, dict(execution.output or {}), execution.labels
    if sources := flow_sources.of(output.get("sources")):
        del output["sources"]
    without_files = {key: value for key, value in output.items() if not file_references.listed(value)}
    is_answered = is_pinned and bool(message.content)
    in_answer = file_references.listed(output.get("answer")) if is_answered else []
    visited = {node_id: node["status"] for node_id, node in execution.node_states.items() if node["visits"]}
    open_ones = to_show(execution.waiting)[:MAX_QUESTIONS]
    questions = [asked[id] for id in _question_ids(execution) if id in asked]
    return ExecutionCard(
        execution=execution,
        steps=[(label, visited[node_id]) for node_id, label in names.items() if node_id in visited],
        error=_labelled(execution.error, names) if execution.error else None,
        output={} if is_answered else without_files,
        files=[file for file in file_references.within(output) if file not in in_answer],
        sources=sources,
        questions=sorted(questions, key=lambda card: card.created_at),
        take_message={q.wait_id for q in open_ones if is_pinned and q.can_answer and typed_answers.field_of(q)},
        budget_waits=[question for question in open_ones if question.kind not in FOR_PEOPLE],
    )


def _labelled(error: str, names: dict[str, str]) -> str:
    """Return an execution's error with the label of the node that failed in place of its id."""
    for node_id, label in names.items():
        if error.startswith(opening := f'node "{node_id}": '):
            return f"“{label}” failed: {error.removeprefix(opening)}"
    return error
