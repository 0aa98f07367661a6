"""How long a step's children have waited for a budget. That time does not count against the step's timeout."""

from datetime import datetime, timedelta

from django.utils import timezone

from flows.models import Entry, Execution, Question

RECHECK = timedelta(seconds=60)
"""The least time between two looks at a deadline while a child still waits. The timeout can come this much late."""


def postponed(execution: Execution, node_id: str, deadline: datetime) -> datetime:
    """Return a step's deadline, moved on by the time in this attempt for which any of its descendants has waited."""
    asked = Question.objects.filter(root_id=execution.root_id, kind="budget").order_by("created_at")
    waits = [row for row in asked.only("lineage", "created_at", "closed_at") if row.node_in(execution.id) == node_id]
    if not waits:
        return deadline
    now, counted_until = timezone.now(), _attempt_start(execution, node_id)
    for wait in waits:  # they overlap, in a Map
        start, end = max(wait.created_at, counted_until), wait.closed_at or now
        if start < end and start < deadline:
            deadline, counted_until = deadline + (end - start), end
    is_waiting = deadline > now and any(wait.closed_at is None for wait in waits)
    return max(deadline, now + RECHECK) if is_waiting else deadline


def _attempt_start(execution: Execution, node_id: str) -> datetime:
    starts = Entry.objects.filter(execution=execution, event="node_started").order_by("-seq").values_list("data", "at")
    return next(at for data, at in starts if data["node_id"] == node_id)
