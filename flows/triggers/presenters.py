"""Turning triggers and their firings into responses for one reader, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import OuterRef, Q, QuerySet, Subquery

from flows.models import Execution
from flows.services import access as flows_access
from flows.services import visibility
from flows.services.presenters import WITHHELD
from flows.status import ExecutionStatus
from flows.triggers import access, cron
from flows.triggers.models import Firing, FiringOutcome, Trigger
from flows.triggers.schemas import FIELDS_OF, RECENT_RUNS, BaseFiring, FiredExecution, FiringResponse, TriggerResponse
from qadra.core.actors import Actor

UPCOMING_TICKS = 3


def trigger(actor: Actor, row: Trigger, *, origin: str = "", secret: str | None = None) -> TriggerResponse:
    """Present a trigger. `origin` is the request's base URL, which is used if QADRA_URL is not set."""
    return triggers(actor, [row], origin=origin)[0].model_copy(update={"secret": secret})


def triggers(actor: Actor, rows: Sequence[Trigger], *, origin: str = "") -> list[TriggerResponse]:
    listed = Trigger.objects.filter(pk__in=[row.pk for row in rows])
    latest = Firing.objects.filter(trigger=OuterRef("pk")).order_by("-created_at").values("pk")[:1]
    found = list(Firing.objects.filter(pk__in=listed.annotate(last=Subquery(latest)).values("last")))
    last = {firing.trigger_id: shown for firing, shown in zip(found, firings(actor, found), strict=True)}
    failures = _failures_in_a_row(listed)
    return [
        TriggerResponse(**_fields(row, origin), last_firing=last.get(row.id), failures_in_a_row=failures.get(row.id, 0))
        for row in rows
    ]


def firings(actor: Actor, rows: Sequence[Firing]) -> list[FiringResponse]:
    """Present firings. One that was skipped names the execution that held its key, whose end is not its own."""
    started = {row.execution_id: row.id for row in rows if row.outcome == FiringOutcome.STARTED}
    columns = (*visibility.EXECUTION_COLUMNS, "status", "title", "failed_items", "error", "completed_at")
    executions = list(Execution.objects.filter(pk__in=filter(None, started)).only(*columns))
    hidden = flows_access.withheld(actor, executions)
    shown = {started[each.id]: _execution(each, is_withheld=each.root_id in hidden) for each in executions}
    return [FiringResponse(**dict(BaseFiring.model_validate(row)), execution=shown.get(row.id)) for row in rows]


def _execution(row: Execution, *, is_withheld: bool) -> FiredExecution:
    redacted = {"withheld": True, "title": "", "error": row.error and WITHHELD} if is_withheld else {}
    return FiredExecution.model_validate(row).model_copy(update=redacted)


def _failures_in_a_row(listed: QuerySet[Trigger]) -> dict[UUID, int]:
    """Count back from each trigger's latest run to one that completed. Those that neither did nor failed are passed."""
    decisive = Q(
        outcome=FiringOutcome.STARTED, execution__status__in=[ExecutionStatus.COMPLETED, ExecutionStatus.FAILED]
    )
    runs = Firing.objects.filter(decisive | Q(outcome=FiringOutcome.FAILED)).order_by("-created_at")
    oldest = Subquery(runs.filter(trigger=OuterRef("pk")).values("created_at")[RECENT_RUNS - 1 : RECENT_RUNS])
    recent = Q(pk__in=[])
    for trigger_id, since in listed.annotate(since=oldest).values_list("pk", "since"):
        recent |= Q(trigger=trigger_id, created_at__gte=since) if since else Q(trigger=trigger_id)
    has_failed = defaultdict(list)
    for trigger_id, status in runs.filter(recent).values_list("trigger", "execution__status"):
        has_failed[trigger_id].append(status != ExecutionStatus.COMPLETED)
    return {trigger_id: sum(takewhile(bool, each[:RECENT_RUNS])) for trigger_id, each in has_failed.items()}


def _fields(row: Trigger, origin: str) -> dict[str, Any]:
    shared = ("id", "flow_id", "name", "kind", "is_active", "run_as", "input", "condition", "key", "created_at")
    own = (name for name in FIELDS_OF[row.kind] if name in TriggerResponse.model_fields)
    fields = {name: getattr(row, name) for name in (*shared, *own)} | {"secret": None}
    fields["status"], fields["blocked_because"] = access.status(row)
    if row.kind == "webhook":
        fields["url"] = f"{settings.QADRA_URL or origin.rstrip('/')}/hooks/{row.id}"
    elif row.kind == "mailbox":
        fields["connection"] = row.connection and row.connection.name
    elif first := row.next_tick:
        later = cron.ticks(row.cron, row.timezone, after=first)
        fields["next_ticks"] = [first, *islice(later, UPCOMING_TICKS - 1)]
    else:
        fields["next_ticks"] = []
    return fields
