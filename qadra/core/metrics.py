"""Counters and histograms that are right across processes and machines.

A process counts in memory, and adds its counts to totals in the database every few seconds. So any process can answer
a scrape, and a crash loses only those seconds.
"""

import json
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from django.db import connection

from qadra.core import db
from qadra.core.models import MetricTotal

FLUSH_SECONDS = 5.0
SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)

_COUNT, _SUM = "", "sum"

_instruments: dict[str, "Counter | Histogram"] = {}
_unsaved: defaultdict[tuple[str, tuple[str, ...], Any], float] = defaultdict(float)
_lock = threading.Lock()

Totals = dict[tuple[str, ...], dict[Any, float]]
"""For each set of label values, the total of each part: a bucket's bound, `_SUM` or `_COUNT`."""


class Counter:
    """A counter. Label values must come from a short fixed list. `zeros` are shown from the start, for `increase()`."""

    def __init__(self, name: str, help: str, *labels: str, zeros: Sequence[tuple[str, ...]] = ()) -> None:
        self.name, self.help, self.labels, self.zeros = name, help, labels, zeros if labels else [()]
        _instruments[name] = self

    def add(self, *labels: str, amount: float = 1) -> None:
        with _lock:
            _unsaved[self.name, labels, _COUNT] += amount

    def family(self, totals: Totals) -> Any:
        from prometheus_client.core import CounterMetricFamily

        family = CounterMetricFamily(self.name, self.help, labels=self.labels)
        for labels in sorted({*self.zeros, *totals}):
            family.add_metric(labels, totals.get(labels, {}).get(_COUNT, 0))
        return family


class Histogram:
    """A histogram of durations in seconds."""

    def __init__(self, name: str, help: str, *labels: str) -> None:
        self.name, self.help, self.labels = name, help, labels
        _instruments[name] = self

    def observe(self, seconds: float, *labels: str) -> None:
        with _lock:
            _unsaved[self.name, labels, _BOUNDS[bisect_left(SECONDS, seconds)]] += 1
            _unsaved[self.name, labels, _SUM] += seconds

    def family(self, totals: Totals) -> Any:
        from prometheus_client.core import HistogramMetricFamily

        family = HistogramMetricFamily(self.name, self.help, labels=self.labels)
        for labels, parts in sorted(totals.items()):
            counts = accumulate(parts.get(bound, 0) for bound in _BOUNDS)
            family.add_metric(labels, list(zip(_BOUNDS, counts, strict=True)), parts[_SUM])
        return family


_BOUNDS = (*(str(float(bound)) for bound in SECONDS), "+Inf")


def flush() -> None:
    """Add this process's counts to the database's totals. Counts that cannot be saved are kept for the next flush."""
    with _lock:
        batch = dict(_unsaved)
        _unsaved.clear()
    if not batch:
        return
    try:
        with db.writing(), connection.cursor() as cursor:
            cursor.executemany(
                "INSERT INTO metric_totals (series, value) VALUES (%s, %s) "
                "ON CONFLICT (series) DO UPDATE SET value = metric_totals.value + excluded.value",
                sorted((json.dumps(key), amount) for key, amount in batch.items()),  # one order, so no deadlock
            )
    except BaseException:
        with _lock:
            for key, amount in batch.items():
                _unsaved[key] += amount
        raise


def families() -> Iterator[Any]:
    """Return the whole installation's metrics, as prometheus_client metric families."""
    totals: dict[str, Totals] = defaultdict(lambda: defaultdict(dict))
    for series, value in MetricTotal.objects.values_list("series", "value"):
        name, labels, part = json.loads(series)
        totals[name][tuple(labels)][part] = value
    return (instrument.family(totals[name]) for name, instrument in sorted(_instruments.items()))
