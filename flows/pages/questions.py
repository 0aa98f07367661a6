"""The questions of HumanInput nodes, as items of the inbox."""

from collections.abc import Collection, Iterator
from uuid import UUID

from flows.models import Execution, Question
from flows.pages.question_card import QuestionCard
from flows.services import access, presenters
from qadra.core import db
from qadra.core.actors import Actor
from qadra.web.inbox import MAX_COUNT, Item

TEMPLATE = "inbox/question.html"


def find(actor: Actor, wait_id: UUID) -> Execution:
    """Return the execution that asks or asked a question, if the actor may see it."""
    asked = Question.objects.filter(tenant=actor.tenant, pk=wait_id).only("execution")
    return access.execution(actor, db.one(asked, "question").execution_id)


def waiting(actor: Actor, only: Collection[UUID] | None) -> Iterator[Item]:
    rows = presenters.with_execution(access.questions(actor)).filter(kind="input").order_by("-created_at", "pk")
    rows = rows if only is None else rows.filter(pk__in=only)
    start, size = 0, MAX_COUNT
    while True:
        batch = list(rows[start : start + size])
        for question in presenters.questions(actor, batch):
            card = QuestionCard(actor, question)
            yield Item(id=question.wait_id, created_at=question.created_at, template=TEMPLATE, subject=card)
        if len(batch) < size:
            return
        start, size = start + size, size * 2
