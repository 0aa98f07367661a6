"""Outcomes and durations over time. The database gives three small values for each execution, and no more."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import chain, pairwise
from typing import Any

from django.db import connection
from django.db.models import Case, Expression, FloatField, Func, QuerySet, Value, When

from flows.models import Execution
from flows.statistics.sample import percentile
from flows.statistics.schemas import Runs
from flows.status import ExecutionStatus


class _UnixTime(Func):
    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="((julianday(%(expressions)s) - 2440587.5) * 86400)")


def between(rows: QuerySet[Execution], edges: Sequence[datetime]) -> tuple[Runs, list[Runs]]:
    """Return the figures of the whole period, and those of each interval between two edges."""
    completed = ExecutionStatus.COMPLETED.value
    outcome = Case(
        When(status=completed, failed_items__gt=0, then=Value("with_failed_items")),
        When(completed_at=None, then=Value("unfinished")),
        default="status",
    )
    seconds = Case(When(status=completed, then=_UnixTime("completed_at") - _UnixTime("started_at")))
    query, parameters = rows.values_list(_place(edges, 0, len(edges) - 1), outcome, seconds).query.sql_with_params()
    outcomes: list[Counter[str]] = [Counter() for _ in edges[1:]]
    durations: list[list[float]] = [[] for _ in edges[1:]]
    # Ranking the durations here is quicker than with a window function, and SQLite has no percentiles.
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        while batch := cursor.fetchmany(10_000):
            for place, name, taken in batch:
                outcomes[place][name] += 1
                if taken is not None:
                    durations[place].append(taken)
    intervals = [
        _runs(since, until, outcomes[nth], durations[nth]) for nth, (since, until) in enumerate(pairwise(edges))
    ]
    return _runs(edges[0], edges[-1], sum(outcomes, Counter()), list(chain(*durations))), intervals


def _runs(since: datetime, until: datetime, outcomes: Counter[str], durations: list[float]) -> Runs:
    durations.sort()
    median, p95 = (each and max(round(each, 3), 0) for each in (percentile(durations, 50), percentile(durations, 95)))
    return Runs(since=since, until=until, median_seconds=median, p95_seconds=p95, **outcomes)


def _place(edges: Sequence[datetime], low: int, high: int) -> Expression:
    """Return the number of an execution's interval, by bisection. SQLite would call Python for each row's zone."""
    if high - low == 1:
        return Value(low)
    middle = (low + high) // 2
    earlier = When(created_at__lt=edges[middle], then=_place(edges, low, middle))
    return Case(earlier, default=_place(edges, middle, high))
