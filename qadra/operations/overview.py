"""The top of the admin's front page: what waits, what failed, and whether workers are alive."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, QuerySet
from django.urls import reverse
from django.utils import timezone

from agents import access as agents
from agents.models.runs import RunStatus
from approvals import access as approvals
from approvals.models import ApprovalStatus, has_status
from flows.models import Question
from flows.services import access as flows
from flows.status import ExecutionStatus
from qadra.core.actors import OPERATOR, Actor
from qadra.operations import workers

RECENT = timedelta(hours=24)
MAX_FAILURES = 5


@dataclass(frozen=True, kw_only=True)
class Figure:
    label: str
    count: int
    url: str = ""
    oldest: datetime | None = None
    note: str = ""
    is_bad: bool = False


def context_for(actor: Actor) -> dict[str, Any]:
    """Return the overview's template context. Each figure counts only what this member may see."""
    since, executions = timezone.now() - RECENT, reverse("admin:flows_execution_changelist")
    roots = flows.listed(actor).filter(parent=None)
    queued = roots.filter(status=ExecutionStatus.PENDING)
    failed = roots.filter(status=ExecutionStatus.FAILED, completed_at__gte=since)
    all_open = Question.objects.filter(tenant=actor.tenant, closed_at=None)
    questions = (all_open if actor.holds(OPERATOR) else flows.questions(actor)).filter(kind="input")
    pending = approvals.approvals(actor).filter(has_status(ApprovalStatus.PENDING))
    figures = [
        _waiting("Approvals waiting", pending, reverse("admin:approvals_approval_changelist")),
        _waiting("Questions waiting", questions, f"{executions}?status__exact=paused"),
        _waiting("Executions queued", queued, f"{executions}?status__exact=pending"),
        _failed("Executions failed", failed, f"{executions}?status__exact=failed"),
    ]
    if actor.holds(OPERATOR):
        runs = agents.runs(actor).filter(status=RunStatus.FAILED, parent=None, created_at__gte=since)
        figures.append(_failed("Runs failed", runs, f"{reverse('admin:agents_run_changelist')}?status__exact=failed"))
    alive = workers.alive().count()
    figures.append(Figure(label="Workers alive", count=alive, is_bad=not alive))
    latest = failed.only("flow_name", "triggered_by", "completed_at").order_by("-completed_at")[:MAX_FAILURES]
    return {"figures": figures, "failures": latest, "has_workers": bool(alive)}


def _waiting(label: str, rows: QuerySet[Any], url: str) -> Figure:
    return Figure(label=label, url=url, **rows.aggregate(count=Count("pk"), oldest=Min("created_at")))


def _failed(label: str, rows: QuerySet[Any], url: str) -> Figure:
    count = rows.count()
    return Figure(label=label, url=url, count=count, note="in the last 24 hours", is_bad=bool(count))
