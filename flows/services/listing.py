"""Executions as a list shows them: each with the retry that has been made of it."""

from collections.abc import Sequence
from uuid import UUID

from pydantic import Field

from flows.models import Execution
from flows.services import access, presenters
from flows.services.schemas import ExecutionResponse, ExecutionSummary, ReplayLink
from qadra.core.actors import Actor


class ListedSummary(ExecutionSummary):
    retried_as: ReplayLink | None = Field(description="Its latest retry, of those that you may see.")


class ListedExecution(ListedSummary, ExecutionResponse):
    pass


def summaries(actor: Actor, rows: Sequence[Execution]) -> list[ListedSummary]:
    retries = _latest_retries(actor, rows)
    return [ListedSummary(**dict(view), retried_as=retries.get(view.id)) for view in presenters.summaries(actor, rows)]


def executions(actor: Actor, rows: Sequence[Execution]) -> list[ListedExecution]:
    retries, views = _latest_retries(actor, rows), presenters.executions(actor, rows)
    return [ListedExecution(**dict(view), retried_as=retries.get(view.id)) for view in views]


def _latest_retries(actor: Actor, rows: Sequence[Execution]) -> dict[UUID, ReplayLink]:
    origin_ids = [row.id for row in rows if row.is_origin]
    retries = Execution.objects.filter(origin__in=origin_ids, origin_kind="retry").order_by("created_at")
    columns = ("origin", "started_by", *ReplayLink.model_fields)
    visible = (row for row in retries.only(*columns) if access.may_manage(actor, row))
    return {row.origin_id: ReplayLink.model_validate(row) for row in visible if row.origin_id}
