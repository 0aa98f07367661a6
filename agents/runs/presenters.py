"""Reading runs for a member, without what they may not see."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from agents import access
from agents.models.runs import Run
from agents.runs import traces
from agents.runs.schemas import RunResponse
from flows.services import presenters as flows
from qadra.core.actors import Actor
from qadra.llm.usage import Usage

WITHHELD = "it failed; you may not see why"

# The keys of a step that remain when a run's contents are withheld. A new key is withheld until it is listed here.
_OUTLINE_KEYS = ("name", "kind", "status", "started_at", "duration_ms", "run_id", "usage")
_ROW_FIELDS = (
    *("id", "agent", "status", "question_length", "parent_id", "execution_id", "triggered_by"),
    *("request_id", "correlation_id", "created_at", "completed_at", "duration_ms"),
)


def runs(actor: Actor, rows: Sequence[Run]) -> list[RunResponse]:
    _fill_in(rows)
    hidden, waits = access.withheld(actor, rows), _budget_waits(rows)
    return [_response(row, waits.get(row.id), withheld=row.id in hidden) for row in rows]


def run(actor: Actor, row: Run) -> RunResponse:
    return runs(actor, [row])[0]


def for_asker(row: Run, unscrubbed: dict[str, Any]) -> RunResponse:
    """Present a run to whoever has just asked it. Unlike the stored answer, this one may quote the question."""
    _fill_in([row])
    return with_fields(_response(row, _budget_waits([row]).get(row.id), withheld=False), unscrubbed)


def with_fields(response: RunResponse, fields: dict[str, Any]) -> RunResponse:
    return RunResponse.model_validate({**dict(response), **fields}) if fields else response


def _fill_in(rows: Sequence[Run]) -> None:
    """Give each run that has not ended what it has done so far."""
    unfinished = [row for row in rows if not row.completed_at]
    for row, trace in zip(unfinished, traces.read(unfinished), strict=True):
        row.trace, row.usage, row.outcome = trace.steps, trace.usage.as_json(), trace.outcome


def _budget_waits(rows: Sequence[Run]) -> dict[UUID, str | None]:
    """Return why each run that has not ended waits for a budget, if it does."""
    steps = {row.id: (row.journal_id, row.node_id) for row in rows if row.journal_id and not row.completed_at}
    reasons = flows.budget_waits([execution_id for execution_id, _ in steps.values()]) if steps else {}
    return {run_id: reasons.get(step) for run_id, step in steps.items()}


def _response(row: Run, waits_for_budget: str | None, *, withheld: bool) -> RunResponse:
    trace = [_outline(step) if withheld else step for step in row.trace]
    if row.completed_at:  # it may have been stopped in a step
        trace = [step | {"status": "cancelled"} if step["status"] == "running" else step for step in trace]
    values = {
        **{name: getattr(row, name) for name in _ROW_FIELDS},
        **({} if withheld else row.outcome),
        "error": (WITHHELD if withheld else row.error) if row.error else None,
        "error_code": row.error_code or None,
        "waits_for_budget": waits_for_budget,
        "trace": trace,
        "usage": Usage.from_json(row.usage).as_json(),
        "withheld": withheld,
    }
    return RunResponse.model_validate(values)


def _outline(step: dict[str, Any]) -> dict[str, Any]:
    return {key: step[key] for key in _OUTLINE_KEYS} | {"error": WITHHELD if step["error"] else None}
