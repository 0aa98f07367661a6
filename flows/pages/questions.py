"""The questions of HumanInput nodes and of agents, as the inbox lists them."""

from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from django.db.models import Exists, Expression, F, OuterRef, Q, QuerySet

from flows.models import Execution, Question
from flows.pages import listing, question_card
from flows.services import access, visibility
from flows.status import ExecutionStatus
from qadra.core import db
from qadra.core.actors import OPERATOR, Actor
from qadra.core.invisible import escape
from qadra.web.inbox import DecidedRow, Item, Listing, Source, WaitingRow


def find(actor: Actor, wait_id: UUID) -> Execution:
    """Return the execution that asks or asked a question, if the actor may see it."""
    asked = Question.objects.filter(tenant=actor.tenant, pk=wait_id).only("execution")
    return access.execution(actor, db.one(asked, "question").execution_id)


class _Questions(Listing):
    def searched(self) -> list[str | Expression]:
        return ["prompt", "execution__flow_name", "execution__triggered_by", listing.execution_title()]

    def guarded(self, actor: Actor) -> Q:
        by_execution = Q(listing.has_sources("root_id"))
        if not actor.holds(OPERATOR):
            by_execution |= ~Q(Exists(Execution.objects.filter(pk=OuterRef("execution"), started_by=actor.user)))
        return Q(listing.has_sources("pk")) | (~Q(Question.admitting(actor), role__in=actor.roles) & by_execution)

    def withheld(self, actor: Actor, ids: Collection[UUID]) -> set[UUID]:
        of_execution = (f"execution__{column}" for column in visibility.EXECUTION_COLUMNS)
        rows = Question.objects.filter(pk__in=ids).select_related("execution")
        narrow = rows.only("kind", "role", "assignees", "not_by", "root_id", *of_execution)
        return access.withheld_questions(actor, list(narrow))


class Waiting(_Questions, Source):
    kind, label, flow_column = "question", "Questions", "execution__flow_name"

    def rows(self, actor: Actor) -> QuerySet[Question]:
        return access.questions(actor).filter(kind="input").alias(key=F("pk"), at=F("created_at"))

    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterator[WaitingRow]:
        rows, hidden = _read(ids), self.withheld(actor, ids)
        for row in rows:
            if row["id"] not in hidden:
                yield WaitingRow(**_line(row), at=row["created_at"], expires_at=row["expires_at"], has_live_card=True)

    def items(self, actor: Actor, ids: Collection[UUID]) -> Iterator[Item]:
        if waiting := list(listing.among(self.rows(actor), ids).values_list("pk", flat=True)):
            for card in question_card.of(actor, waiting):
                if card.can_answer:
                    yield Item(id=card.id, created_at=card.created_at, template=card.template, subject=card)


class Answered(_Questions):
    def rows(self, actor: Actor) -> QuerySet[Question]:
        own = Question.objects.filter(tenant=actor.tenant, answered_by=actor.recorded_name, answer_seq__isnull=False)
        return own.filter(kind="input").alias(key=F("pk"), at=F("closed_at"))

    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterator[DecidedRow]:
        rows = _read(ids)
        hidden = self.withheld(actor, ids)
        for row in rows:
            at, status = row["closed_at"], ExecutionStatus(row["execution__status"])
            if row["id"] in hidden:
                yield DecidedRow(id=row["id"], title=listing.WITHHELD, at=at, decision="answered")
            else:
                yield DecidedRow(**_line(row), at=at, decision="answered", outcome=_OUTCOMES[status], tone=status.value)


_OUTCOMES = {
    ExecutionStatus.PENDING: "Flow running",
    ExecutionStatus.RUNNING: "Flow running",
    ExecutionStatus.PAUSED: "Flow waiting",
    ExecutionStatus.COMPLETED: "Flow completed",
    ExecutionStatus.FAILED: "Flow failed",
    ExecutionStatus.CANCELLED: "Flow cancelled",
}


def _read(ids: Collection[UUID]) -> list[dict[str, Any]]:
    columns = ("id", "prompt", "prompt_values", "node_id", "created_at", "expires_at", "closed_at")
    of_execution = ("execution__flow_name", "execution__triggered_by", "execution__status")
    return list(Question.objects.filter(pk__in=ids).values(*columns, *of_execution, title=listing.execution_title()))


def _line(row: dict[str, Any]) -> dict[str, Any]:
    flow, title = escape(row["execution__flow_name"]), escape(row["title"])
    return {
        "id": row["id"],
        "title": listing.headline(row["prompt"], row["prompt_values"]) or title or f"{flow}: {row['node_id']}",
        "flow": flow,
        "execution_title": title,
        "requester": row["execution__triggered_by"],
    }
