"""Reading runs for a member, without what they may not see."""

from collections.abc import Sequence
from typing import Any

from agents import access
from agents.models.runs import Run
from agents.runs.context import RunContext
from agents.runs.schemas import RunResponse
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
    hidden = access.withheld(actor, rows)
    return [_response(row, row.outcome, withheld=row.id in hidden) for row in rows]


def run(actor: Actor, row: Run) -> RunResponse:
    return runs(actor, [row])[0]


def for_asker(context: RunContext) -> RunResponse:
    """Present a run that has just ended to its asker. Unlike the stored answer, this one may quote the question."""
    return _response(context.run, context.result.as_json(), withheld=False)


def _response(row: Run, outcome: dict[str, Any], *, withheld: bool) -> RunResponse:
    trace = [_outline(step) if withheld else step for step in row.trace]
    if row.completed_at:  # its process may have died in a step
        trace = [step | {"status": "cancelled"} if step["status"] == "running" else step for step in trace]
    values = {
        **{name: getattr(row, name) for name in _ROW_FIELDS},
        **({} if withheld else outcome),
        "error": (WITHHELD if withheld else row.error) if row.error else None,
        "error_code": row.error_code or None,
        "trace": trace,
        "usage": Usage.from_json(row.usage).as_json(),
        "withheld": withheld,
    }
    return RunResponse.model_validate(values)


def _outline(step: dict[str, Any]) -> dict[str, Any]:
    return {key: step[key] for key in _OUTLINE_KEYS} | {"error": WITHHELD if step["error"] else None}
