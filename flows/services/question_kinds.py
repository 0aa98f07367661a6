"""How an app that settles a kind of question by its own rules says who may act on one."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from django.db.models import QuerySet

from flows.models import Question
from qadra.core.actors import Actor


class Prospect(NamedTuple):
    """How an open question stands for one actor."""

    can_act: bool
    problem: str | None


class QuestionKind(Protocol):
    def put_to(self, actor: Actor) -> QuerySet[Any]:
        """Return the rows that wait for this member. Each has the id of its question."""

    def prospects(self, actor: Actor, questions: Sequence[Question]) -> dict[UUID, Prospect]:
        """Say how these open questions stand, in a number of queries that does not grow with them."""


registered: dict[str, QuestionKind] = {}


def register(kind: str, rules: QuestionKind) -> None:
    registered[kind] = rules
