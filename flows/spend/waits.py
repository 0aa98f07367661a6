"""Letting steps go on that wait for a budget. Each has an open question, and checks again when that is closed.

A change to a budget commits and then looks at the questions, and a question commits and then looks at the budgets, so
one of the two always sees the other. A sweep covers a process that dies in between. At the month's end the questions
expire by themselves.
"""

from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet

from flows.engine import events, family
from flows.models import Question
from flows.spend import accounts, balances
from qadra.core import db, eventloop, periodic
from qadra.llm.metering import Spender, UsedUpBudget

SWEEP_SECONDS = 60


def release(tenant_id: UUID) -> None:
    """Release the steps that a change to a tenant's budgets has freed. In a transaction, do so after it commits."""
    if connection.in_atomic_block:
        _release_after_commit(_open().filter(tenant=tenant_id))
    else:
        _release(_open().filter(tenant=tenant_id))


def release_all() -> None:
    _release(_open())


def check_when_open(question: Question, **_: Any) -> None:
    if question.kind == "budget":
        _release_after_commit(_open().filter(pk=question.pk))


def _open() -> QuerySet[Question]:
    return Question.objects.filter(kind="budget", closed_at=None)


def _release_after_commit(questions: QuerySet[Question]) -> None:
    """Release on another thread. This one still has its turn to write on SQLite as its commit's callbacks run."""

    def release_now() -> None:
        with periodic.surviving("releasing the steps that wait for a budget"):
            _release(questions)

    async def in_background() -> None:
        await db.off_loop(release_now)()

    transaction.on_commit(lambda: eventloop.submit(in_background()))


def _release(questions: QuerySet[Question]) -> None:
    """Close each question whose words no longer hold. A step that another budget stops then asks again, naming it."""
    rows = questions.select_related("execution").order_by("created_at")
    columns = ("tenant_id", "node_id", "prompt", "execution__parent_id", "execution__root_id", "execution__lineage")
    used_up: dict[tuple[UUID, tuple[str, ...]], UsedUpBudget | None] = {}
    for question in list(rows.only(*columns)):
        spender = Spender(tenant_id=question.tenant_id, user_id=None, execution_id=question.execution_id)
        if (key := (spender.tenant_id, accounts.of(spender).flow_ids)) not in used_up:
            used_up[key] = balances.first_used_up(balances.of_spender(spender))
        if (budget := used_up[key]) is None or budget.message != question.prompt:
            family.settle(question.execution, events.WaitExpired(node_id=question.node_id, wait_id=question.id))
