"""Reading the questions that a reply's flows have asked and that no longer wait, with their answers."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from agents.chat.schemas import ClosedQuestion
from agents.waiting import FOR_PEOPLE
from flows.engine.events import InputReceived
from flows.models import Entry, Question
from flows.services import access, presenters
from qadra.core.actors import Actor

"""The kinds of question that a person answers. Any other only says what an execution waits for."""

MAX_PER_EXECUTION = 100


def by_root(actor: Actor, root_ids: Collection[UUID]) -> dict[UUID, list[ClosedQuestion]]:
    """Return the latest closed questions of these families, oldest first. Pass only those that are not withheld."""
    closed = Question.objects.filter(root_id__in=root_ids, kind__in=FOR_PEOPLE).exclude(closed_at=None)
    rows = list(presenters.with_execution(closed).order_by("created_at"))
    received = Entry.objects.filter(execution__in={row.execution_id for row in rows}, event=InputReceived.name)
    answers = {data["wait_id"]: data for data in received.values_list("data", flat=True)}
    hidden, found = access.withheld_questions(actor, rows), defaultdict(list)
    for row in (row for row in rows if row.id not in hidden):
        answer = answers.get(str(row.id), {})
        asked = {name: getattr(row, name) for name in ("kind", "node_id", "prompt", "fields", "closed_at")}
        question = ClosedQuestion(wait_id=row.id, answer=answer.get("input"), answered_by=answer.get("by"), **asked)
        found[row.root_id].append(question)
    return {root_id: questions[-MAX_PER_EXECUTION:] for root_id, questions in found.items()}
