"""Telling an execution's questions to people from its waits for a budget."""

from collections.abc import Iterable

from flows.services.schemas import QuestionResponse

FOR_PEOPLE = ("input", "approval")


def for_people(waiting: Iterable[QuestionResponse]) -> list[QuestionResponse]:
    return [question for question in waiting if question.kind in FOR_PEOPLE]


def to_show(waiting: Iterable[QuestionResponse]) -> list[QuestionResponse]:
    """Return every question to people, and one wait for each budget, although many steps may wait for it."""
    return list({each.wait_id if each.kind in FOR_PEOPLE else each.prompt: each for each in waiting}.values())
