"""The Statistics page's charts, and their links to the list of executions."""

from dataclasses import dataclass
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django.urls import reverse
from django.utils import dateformat

from flows.statistics.schemas import FlowStatistics, Runs
from qadra.web.charts import Axis, Gridline, Slot, slots

OUTCOMES: dict[str, tuple[str, dict[str, str]]] = {
    "failed": ("Failed", {"status": "failed"}),
    "with_failed_items": ("With failed items", {"status": "completed", "has_failed_items": "true"}),
    "completed": ("Completed", {"status": "completed", "has_failed_items": "false"}),
    "cancelled": ("Cancelled", {"status": "cancelled"}),
    "unfinished": ("Unfinished", {}),
}
"""The label and the list's filter of each outcome. Failures are at the foot of a column, where they can be compared."""


@dataclass(frozen=True, kw_only=True)
class Part:
    """The executions of a stretch of time that had one outcome."""

    outcome: str
    label: str
    count: int
    url: str


@dataclass(frozen=True)
class Box:
    """The top and the height of a rectangle in a column."""

    y: float
    height: float


@dataclass(frozen=True, kw_only=True)
class Column:
    runs: Runs
    slot: Slot
    name: str
    short_name: str
    url: str
    parts: list[tuple[Part, Box]]
    median: Box
    p95: Box


@dataclass(frozen=True, kw_only=True)
class Charts:
    columns: list[Column]
    count_lines: list[Gridline]
    duration_lines: list[Gridline]


def of(report: FlowStatistics) -> Charts:
    counts = Axis.up_to(max(runs.executions for runs in report.intervals), least_step=1)
    longest = max(runs.p95_seconds or 0 for runs in report.intervals)
    unit = next((unit for unit in (86_400, 3600, 60) if longest >= 4 * unit), 1)
    durations = Axis.up_to(longest, unit=unit, least_step=0.001)
    formats = ("j M Y, H:i", "H:i") if report.interval == "hour" else ("j M Y", "j M")
    columns = []
    for runs, slot in zip(report.intervals, slots(len(report.intervals)), strict=True):
        name, short_name = (dateformat.format(runs.since.astimezone(ZoneInfo(report.timezone)), f) for f in formats)
        median, p95 = (durations.height(seconds or 0) for seconds in (runs.median_seconds, runs.p95_seconds))
        column = Column(
            runs=runs,
            slot=slot,
            name=name,
            short_name=short_name,
            url=list_url(report, runs),
            parts=_stacked(parts(report, runs), counts),
            median=Box(100 - median, median),
            p95=Box(100 - p95, p95),
        )
        columns.append(column)
    return Charts(columns=columns, count_lines=counts.gridlines, duration_lines=durations.gridlines)


def parts(report: FlowStatistics, runs: Runs) -> list[Part]:
    return [
        Part(outcome=outcome, label=label, count=getattr(runs, outcome), url=list_url(report, runs, **filters))
        for outcome, (label, filters) in OUTCOMES.items()
    ]


def list_url(report: FlowStatistics, runs: Runs, **filters: str) -> str:
    """Return the address of the list of these executions."""
    period = {"since": runs.since.isoformat(), "before": runs.until.isoformat()}
    return f"{reverse('execution-list')}?{urlencode({'flow': report.flow_id, 'children': 'true', **period, **filters})}"


def _stacked(parts: list[Part], axis: Axis) -> list[tuple[Part, Box]]:
    stacked, top = [], 100.0
    for part in parts:
        height = axis.height(part.count)
        stacked.append((part, Box(top := top - height, height)))
    return stacked
