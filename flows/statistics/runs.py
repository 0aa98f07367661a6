"""Outcomes and durations over time. The database counts and ranks them, so no execution is read."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.db import connection
from django.db.models import Case, Expression, FloatField, Func, QuerySet, Value, When

from flows.models import Execution
from flows.statistics.schemas import Runs
from flows.status import ExecutionStatus

_WHOLE_PERIOD = -1

# The executions' wide rows are read once. SQLite has no percentiles, so each is the row at its rank, rounded up.
_FIGURES = f"""
WITH run (place, outcome, seconds) AS MATERIALIZED ({{}}),
timed AS (
    SELECT place, seconds FROM run WHERE seconds IS NOT NULL
    UNION ALL SELECT {_WHOLE_PERIOD}, seconds FROM run WHERE seconds IS NOT NULL
),
ranked AS (SELECT place, seconds, ROW_NUMBER() OVER (PARTITION BY place ORDER BY seconds) AS nth FROM timed),
wanted (place, name, nth) AS (
    SELECT place, name, (COUNT(*) * percentile + 99) / 100
    FROM timed, (SELECT 'median_seconds' AS name, 50 AS percentile UNION ALL SELECT 'p95_seconds', 95) AS percentiles
    GROUP BY place, name, percentile
)
SELECT place, outcome, COUNT(*) FROM run GROUP BY place, outcome
UNION ALL SELECT place, name, seconds FROM ranked JOIN wanted USING (place, nth)
"""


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
    figures: dict[int, dict[str, Any]] = defaultdict(lambda: defaultdict(int))
    with connection.cursor() as cursor:
        cursor.execute(_FIGURES.format(query), parameters)
        for place, name, value in cursor.fetchall():
            if name.endswith("_seconds"):
                figures[place][name] = max(round(value, 3), 0)
            else:
                figures[place][name] = int(value)
                figures[_WHOLE_PERIOD][name] += int(value)
    intervals = [Runs(since=since, until=until, **figures[nth]) for nth, (since, until) in enumerate(pairwise(edges))]
    return Runs(since=edges[0], until=edges[-1], **figures[_WHOLE_PERIOD]), intervals


def _place(edges: Sequence[datetime], low: int, high: int) -> Expression:
    """Return the number of an execution's interval, by bisection. SQLite would call Python for each row's zone."""
    if high - low == 1:
        return Value(low)
    middle = (low + high) // 2
    earlier = When(created_at__lt=edges[middle], then=_place(edges, low, middle))
    return Case(earlier, default=_place(edges, middle, high))
