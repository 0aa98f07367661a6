"""What has been spent in a period, by day, flow, model and member."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import QuerySet, Sum

from flows.models import Flow
from flows.spend import months
from flows.spend.models import DailyTotal
from flows.spend.schemas import DaySpend, FlowSpend, NamedSpend, PeriodParams, SpendReport
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Invalid
from qadra.llm.usage import USAGE_FIELDS, Usage

MAX_DAYS = 366

Row = TypeVar("Row", bound=NamedSpend)


def for_period(actor: Actor, period: PeriodParams) -> SpendReport:
    """Report on the calls that the actor may see: all the tenant's for an operator, or else their own."""
    until = period.until or months.today()
    since = period.since or until.replace(day=1)
    if since > until:
        raise Invalid("the period's first day is after its last")
    if (length := (until - since).days + 1) > MAX_DAYS:
        raise Invalid(f"the period has {length:,} days, and the limit is {MAX_DAYS}")
    rows = DailyTotal.objects.filter(tenant=actor.tenant, day__range=(since, until))
    if actor.user and not actor.holds(OPERATOR):
        rows = rows.filter(user_id=actor.user.pk)
    by_day: dict[date, Usage] = {since + timedelta(days=number): Usage() for number in range(length)}
    by_day |= {day: usage for (day,), usage in _sums(rows, "day")}
    return SpendReport(
        since=since,
        until=until,
        usage=sum(by_day.values(), Usage()),
        days=[DaySpend(day=day, usage=usage) for day, usage in by_day.items()],
        flows=_by_flow(actor, rows),
        models=_by_name(rows, "model"),
        members=_by_name(rows, "member"),
    )


def _sums(rows: QuerySet[DailyTotal], *columns: str) -> Iterator[tuple[tuple[Any, ...], Usage]]:
    for row in rows.values_list(*columns).annotate(*(Sum(name) for name in USAGE_FIELDS)).order_by(*columns):
        yield row[: len(columns)], Usage() + Usage(*row[len(columns) :])  # adding rounds the cost


def _by_name(rows: QuerySet[DailyTotal], column: str) -> list[NamedSpend]:
    return _dearest_first([NamedSpend(name=name or None, usage=usage) for (name,), usage in _sums(rows, column)])


def _by_flow(actor: Actor, rows: QuerySet[DailyTotal]) -> list[FlowSpend]:
    """Count each call under the flow whose node made it, by that flow's present name."""
    names = dict(Flow.objects.filter(tenant=actor.tenant).values_list("pk", "name"))
    totals: dict[tuple[UUID | None, str, bool], Usage] = defaultdict(Usage)
    for (flow_ids, name), usage in _sums(rows, "flow_ids", "flow_name"):
        flow_id = UUID(flow_ids.split()[-1]) if flow_ids else None
        totals[(flow_id, names[flow_id], False) if flow_id in names else (None, name, bool(flow_id))] += usage
    return _dearest_first(
        [
            FlowSpend(flow_id=flow_id, name=name or None, is_deleted=is_deleted, usage=usage)
            for (flow_id, name, is_deleted), usage in totals.items()
        ]
    )


def _dearest_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (-row.usage.known_cost_usd, -row.usage.total_tokens))
