"""A flow's statistics for a member, from the executions that they may list. Those of drafts are left out."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.utils import timezone

from flows.models import Flow
from flows.services import access
from flows.statistics import runs, sample
from flows.statistics.schemas import FlowStatistics, StatisticsParams
from qadra.core.actors import Actor


def for_flow(actor: Actor, flow: Flow, params: StatisticsParams) -> FlowStatistics:
    edges = _edges(params.days, ZoneInfo(params.timezone))
    rows = access.listed(actor).filter(flow=flow, is_draft=False, created_at__gte=edges[0], created_at__lt=edges[-1])
    total, intervals = runs.between(rows, edges)
    return FlowStatistics(
        flow_id=flow.id,
        timezone=params.timezone,
        interval="hour" if params.days == 1 else "day",
        total=total,
        intervals=intervals,
        sample=sample.of_latest(actor, flow, rows),
    )


def _edges(days: int, zone: ZoneInfo) -> list[datetime]:
    """Return when each interval begins, and when the last ends. A day on which the clocks change is not 24 hours."""
    now = timezone.now().astimezone(zone)
    if days == 1:
        hour = now.replace(minute=0, second=0, microsecond=0).astimezone(UTC)
        return [hour + timedelta(hours=offset) for offset in range(-23, 2)]
    dates = (now.date() + timedelta(days=offset) for offset in range(1 - days, 2))
    return [datetime.combine(day, time(), zone).astimezone(UTC) for day in dates]
