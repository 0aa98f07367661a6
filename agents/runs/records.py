"""A run's row: made before the agent starts, saved while it works, and closed exactly once."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from agents.models.runs import Run, RunStatus
from agents.runs import metrics
from qadra.core import correlation, db
from qadra.core.actors import Actor

SAVE_SECONDS = 2.0
LOST_AFTER = timedelta(seconds=60)


def begin(actor: Actor, agent: str, **fields: Any) -> Run:
    with db.one_write():
        return Run.objects.create(
            tenant=actor.tenant,
            agent=agent,
            asked_by=actor.user,
            triggered_by=actor.recorded_name,
            alive_at=timezone.now(),
            **vars(correlation.current()),
            **fields,
        )


def save(run_id: UUID, **fields: Any) -> bool:
    """Update a running run. Return False if it was cancelled or given up for lost: its process should then stop."""
    with db.one_write():
        return bool(Run.objects.filter(pk=run_id, completed_at=None).update(alive_at=timezone.now(), **fields))


def close(run_id: UUID, status: RunStatus, *, error: str = "", code: str = "") -> bool:
    """End a run. Return False if it had ended already."""
    return save(run_id, status=status, error=error, error_code=code, completed_at=timezone.now())


def close_lost() -> None:
    """Fail the runs whose process has stopped. None can be resumed, since its question was only in memory."""
    now = timezone.now()
    stale = Run.objects.filter(completed_at=None, alive_at__lt=now - LOST_AFTER)
    if stale.exists():
        error = "the process that ran it stopped; ask again"
        with db.one_write():
            count = stale.update(status=RunStatus.FAILED, error=error, error_code="lost", completed_at=now)
            metrics.lost_runs.add(amount=count)
