"""A run's row, which lists it and keeps its outcome. It is written in its execution's transactions, and closed once."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from agents.models.runs import Run, RunKey, RunStatus
from agents.runs import metrics, traces
from flows.engine import journal
from flows.engine.progress import Progress
from flows.models import Execution
from flows.services import provenance
from flows.status import ExecutionStatus

_OF_EXECUTION = ("tenant_id", "triggered_by", "request_id", "correlation_id")


def begin(run_id: UUID, journal_id: UUID, node_id: str, visit: int = 1, **fields: Any) -> None:
    """Make the row of a run that this execution runs, unless its step is only being replayed."""
    if Run.objects.filter(pk=run_id).exists():
        return
    columns = ("started_by", "is_agent_run", "root_id", "origin_kind", *_OF_EXECUTION)
    execution = Execution.objects.only(*columns).get(pk=journal_id)
    run = Run.objects.create(
        id=run_id,
        journal_id=journal_id,
        node_id=node_id,
        visit=visit,
        first_seq=0 if execution.is_agent_run else journal.visit_start(journal_id, node_id, visit),
        execution_id=None if execution.is_agent_run else journal_id,
        asked_by_id=execution.started_by_id,
        **{name: getattr(execution, name) for name in _OF_EXECUTION},
        **fields,
    )
    if run.execution_id:
        sources = {provenance.execution(run.execution_id)}
        if run.attempt > 1 or execution.origin_kind:  # it takes over the results of another run's calls
            sources |= provenance.data_sources([execution.root_id])
        provenance.record([run.id], sources)
    elif run.parent_id and (owner := provenance.sources([run.parent_id], provenance.Kind.OWNER)):
        provenance.record([run.id], owner | provenance.data_sources([run.parent_id]))  # it has the chat's history


def keep_outcome(run_id: UUID, outcome: dict[str, Any]) -> None:
    Run.objects.filter(pk=run_id, completed_at=None).update(outcome=outcome)


def close(
    run_id: UUID, status: RunStatus, *, outcome: dict[str, Any] | None = None, error: str = "", code: str = ""
) -> Run | None:
    """End a run and its children, with its family's lock held. Return it, or None if it had ended already."""
    unfinished = Run.objects.filter(completed_at=None)
    if (run := unfinished.filter(pk=run_id).first()) is None:
        return None
    for child_id in unfinished.filter(parent=run_id).values_list("pk", flat=True):
        close(child_id, RunStatus.CANCELLED)
    run.status, run.error, run.error_code, run.completed_at = status, error, code, timezone.now()
    [trace] = traces.read([run])
    run.trace, run.usage, run.outcome = trace.steps, trace.usage.as_json(), trace.outcome | (outcome or run.outcome)
    run.save(update_fields=["status", "error", "error_code", "completed_at", "trace", "usage", "outcome"])
    transaction.on_commit(lambda: metrics.record_end(run))
    return run


def close_with_execution(execution_id: UUID, progress: Progress, **_: Any) -> None:
    """Close the runs that an execution ended before they did, and delete its key."""
    if progress.has_completed_plainly:
        return  # no agent ran in it, as in most
    RunKey.objects.filter(pk=execution_id).delete()
    unfinished = Run.objects.filter(journal_id=execution_id, completed_at=None, parent=None)
    for run_id, in_flow in unfinished.values_list("pk", "execution_id"):
        if in_flow or progress.status != ExecutionStatus.FAILED:
            close(run_id, RunStatus.CANCELLED)
        elif progress.error_code == "rail_takeovers":
            close(run_id, RunStatus.FAILED, error=progress.error or "", code="lost")
        else:
            close(run_id, RunStatus.FAILED, error=progress.error or "", code=progress.error_code or "")
