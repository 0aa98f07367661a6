"""Retrying or cancelling many executions. Each is checked, and succeeds or fails, as it would alone."""

from collections.abc import Callable, Sequence
from typing import Literal
from uuid import UUID

from pydantic import Field

from flows.services import access, executions, replay
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, QadraError
from qadra.core.schemas import ResponseModel

MAX_EXECUTIONS = 100


class BulkError(ResponseModel):
    code: str
    message: str


class BulkResult(ResponseModel):
    id: UUID = Field(description="The execution that was named.")
    outcome: Literal["retried", "cancelled", "refused"]
    retry_id: UUID | None = Field(None, description="The retry that was made.")
    error: BulkError | None = Field(None, description="Why it was refused.")


def retry(actor: Actor, ids: Sequence[UUID], *, latest: bool = False) -> list[BulkResult]:
    """Retry each of these executions, unless it has ever been retried.

    Alone, one may be retried again once its retry has failed. Here that would let a request that is sent twice run
    everything that fails quickly twice.
    """

    def retry_once(execution_id: UUID) -> BulkResult:
        origin = access.execution(actor, execution_id)
        with db.writing():
            made = replay.retry(actor, origin, latest=latest)
            # That has locked the origin, so the second of two requests sees the first's retry, and rolls its own back.
            if origin.derived.filter(origin_kind="retry").exclude(pk=made.pk).exists():
                raise Conflict("it has been retried already", code="already_retried")
        return BulkResult(id=origin.id, outcome="retried", retry_id=made.id)

    return [_attempt(retry_once, execution_id) for execution_id in dict.fromkeys(ids)]


def cancel(actor: Actor, ids: Sequence[UUID]) -> list[BulkResult]:
    """Cancel each of these executions. Parents go first, so that one is cancelled and does not fail with its child."""
    unfinished = access.executions(actor).filter(pk__in=ids, completed_at=None)
    depths = {execution_id: len(lineage) for execution_id, lineage in unfinished.values_list("pk", "lineage")}

    def cancel_one(execution_id: UUID) -> BulkResult:
        execution = access.execution(actor, execution_id)
        try:
            executions.cancel(actor, execution)
        except Conflict:
            # Cancelling one of its family, a moment ago, may have cancelled it too.
            if execution_id not in depths or execution.status != "cancelled":
                raise
        return BulkResult(id=execution_id, outcome="cancelled")

    distinct = dict.fromkeys(ids)
    results = {each: _attempt(cancel_one, each) for each in sorted(distinct, key=lambda each: depths.get(each, 0))}
    return [results[each] for each in distinct]


def _attempt(action: Callable[[UUID], BulkResult], execution_id: UUID) -> BulkResult:
    try:
        return action(execution_id)
    except QadraError as error:
        return BulkResult(id=execution_id, outcome="refused", error=BulkError.model_validate(error))
