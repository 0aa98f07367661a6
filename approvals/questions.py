"""The questions with which flows wait for approvals."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from approvals import access
from approvals.models import Approval
from approvals.problems import Circumstances
from flows.models import Question
from flows.services.question_kinds import Prospect
from qadra.core.actors import Actor


class ApprovalQuestions:
    def put_to(self, actor: Actor) -> QuerySet[Approval]:
        return access.queue(actor)

    def prospects(self, actor: Actor, questions: Sequence[Question]) -> dict[UUID, Prospect]:
        rows = list(Approval.objects.filter(pk__in=[each.id for each in questions]).defer("arguments", "details"))
        now = Circumstances(actor, rows, hidden=set())  # a question that is withheld is not shown at all
        # The system administrator can decide as any member.
        return {row.id: Prospect(actor.is_system or access.is_put_to(actor, row), now.problem(row)) for row in rows}
