"""A question as a page shows it, open or closed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import F
from django.utils import timezone
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from flows.models import Entry, Question
from flows.pages import listing
from flows.pages.answers import AnswerForm, labelled_answer
from flows.services import access, presenters
from flows.services.schemas import QuestionResponse
from qadra.core import file_references
from qadra.core.actors import Actor
from qadra.core.invisible import escape
from qadra.web import cards, downloads
from qadra.web.markdown import render_prompt


@dataclass(frozen=True)
class Asked:
    """What a card needs of a question beyond what the API says of it."""

    row: Question
    title: str
    """Its execution's title, as `listing.execution_title` gives it, or else its flow's name."""

    @property
    def prompt(self) -> SafeString:
        return render_prompt(self.row.prompt, self.row.prompt_values)


def asked(actor: Actor, ids: Collection[UUID]) -> dict[UUID, Asked]:
    """Read some questions. The caller checks that the actor may see them."""
    rows = presenters.with_execution(Question.objects.filter(pk__in=ids)).annotate(title=listing.execution_title())
    own = (row for row in rows if row.tenant_id == actor.tenant.id)
    return {row.id: Asked(row, escape(row.title or row.execution.flow_name)) for row in own}


@dataclass
class QuestionCard(cards.Card):
    template = "inbox/question.html"

    actor: Actor
    question: QuestionResponse
    asked: Asked
    answer: dict[str, Any] | None
    """Its answer, if it has one that the member may see."""

    @cached_property
    def form(self) -> AnswerForm:
        return AnswerForm(self.actor, self.question)

    @property
    def id(self) -> UUID:
        return self.question.wait_id

    @property
    def created_at(self) -> datetime:
        return self.question.created_at

    @property
    def has_expired(self) -> bool:
        row = self.asked.row
        return bool(row.expires_at and row.expires_at <= (row.closed_at or timezone.now()))

    @property
    def is_open(self) -> bool:
        return not (self.asked.row.closed_at or self.has_expired)

    @property
    def was_asked(self) -> bool:
        return self.question.kind == "input" and access.is_put_to(self.actor, self.asked.row)

    @property
    def can_answer(self) -> bool:
        return self.is_open and self.was_asked

    @property
    def why_not(self) -> str:
        role = self.question.role
        is_for_role = role and not self.actor.holds(role)
        return f"This is for someone with the role {role}." if is_for_role else "This is for other people."

    @property
    def is_mine(self) -> bool:
        return self.asked.row.answered_by == self.actor.recorded_name

    @property
    def answer_parts(self) -> list[tuple[str, str]]:
        """The label of each value in the answer, with its text or the links to its files."""
        return [
            (label, downloads.links(file_references.listed(value)) or Truncator(escape(text)).chars(2000))
            for key, value in (self.answer or {}).items()
            for label, text in labelled_answer(self.question.fields, {key: value})
        ]

    def state(self) -> object:
        return self.is_open, self.can_answer, self.asked.row.answered_by, self.answer is None, self.question.problem


def of(actor: Actor, ids: Collection[UUID]) -> Iterator[QuestionCard]:
    """Yield the cards of those of these questions that the actor may see."""
    found = {id: each for id, each in asked(actor, ids).items() if each.row.kind != "budget"}
    presented = presenters.visible_questions(actor, [each.row for each in found.values()])
    # An answer is a part of its execution's contents, which whoever is asked need not be allowed to see.
    answered = [row for id in presented if (row := found[id].row).answer_seq and row.kind == "input"]
    hidden = access.withheld(actor, [row.execution for row in answered])
    answers = _answers(
        [row.id for row in answered if row.root_id not in hidden or row.answered_by == actor.recorded_name]
    )
    for id, question in presented.items():
        yield QuestionCard(actor, question, found[id], answers.get(id))


def _answers(ids: Collection[UUID]) -> dict[UUID, dict[str, Any]]:
    entries = Entry.objects.filter(execution__questions__in=ids, seq=F("execution__questions__answer_seq"))
    return {UUID(data["wait_id"]): data["input"] for data in entries.values_list("data", flat=True)}
