"""The /metrics view. It covers every tenant, so it needs QADRA_METRICS_TOKEN or a superuser's token."""

import time
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from agents.runs import metrics as run_metrics  # noqa: F401 - importing declares them
from approvals.models import Approval, ApprovalStatus, has_status
from flows.engine import metrics as engine_metrics  # noqa: F401 - importing declares them
from flows.models import Head, Question
from flows.status import ExecutionStatus
from qadra.core import metrics
from qadra.core.actors import ADMIN
from qadra.core.errors import Forbidden, QadraError
from qadra.operations import workers
from qadra.web.accounts import bearer
from qadra.web.api.errors import error_response


def scrape(request: HttpRequest) -> HttpResponse:
    try:
        _authorise(request.headers.get("Authorization", ""))
    except QadraError as error:
        return error_response(error)
    metrics.flush()
    encode, content_type = choose_encoder("")
    return HttpResponse(encode(_InstallationCollector()), content_type=content_type)


def _authorise(authorization: str) -> None:
    if settings.QADRA_METRICS_TOKEN and constant_time_compare(authorization, f"Bearer {settings.QADRA_METRICS_TOKEN}"):
        return
    actor = bearer.authenticate(authorization)
    if not (actor.is_superuser and actor.holds(ADMIN)):
        raise Forbidden("metrics cover every tenant, so they need QADRA_METRICS_TOKEN or a superuser's token")


class _InstallationCollector(Collector):
    """Collects every metric. The gauges read only unfinished work, so a scrape costs no more as history grows."""

    def collect(self) -> Iterator[Any]:
        yield from metrics.families()
        of_flows = Head.objects.filter(execution__is_agent_run=False)
        counts = dict(of_flows.values_list("execution__status").annotate(Count("pk")))
        unfinished = GaugeMetricFamily("qadra_executions", "Unfinished executions.", labels=["status"])
        for status in (ExecutionStatus.PENDING, ExecutionStatus.RUNNING, ExecutionStatus.PAUSED):
            unfinished.add_metric([status.value], counts.get(status.value, 0))
        yield unfinished
        due = Head.objects.aggregate(first=Min("due"))["first"]
        overdue = max(time.time() - due, 0) if due else 0
        yield GaugeMetricFamily("qadra_overdue_seconds", "How long the oldest due work has had no worker.", overdue)
        yield GaugeMetricFamily("qadra_workers", "Workers that are alive.", workers.alive().count())
        yield from _waiting("approvals", Approval.objects.filter(has_status(ApprovalStatus.PENDING)))
        yield from _waiting("questions", Question.objects.filter(closed_at=None, kind="input"))


def _waiting(what: str, rows: QuerySet[Any]) -> Iterator[GaugeMetricFamily]:
    found = rows.aggregate(count=Count("pk"), oldest=Min("created_at"))
    age = (timezone.now() - found["oldest"]).total_seconds() if found["oldest"] else 0
    yield GaugeMetricFamily(f"qadra_{what}_waiting", f"The {what} that wait for a person.", found["count"])
    yield GaugeMetricFamily(f"qadra_{what}_oldest_seconds", f"The age of the oldest of the {what} that wait.", age)
