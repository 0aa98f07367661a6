"""A question as a page shows it."""

from dataclasses import dataclass
from functools import cached_property

from flows.pages.answers import AnswerForm
from flows.services.schemas import QuestionResponse
from qadra.core.actors import Actor


@dataclass
class QuestionCard:
    actor: Actor
    question: QuestionResponse

    @cached_property
    def form(self) -> AnswerForm:
        return AnswerForm(self.actor, self.question)
