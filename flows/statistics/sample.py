"""Each node's figures, from the journals of a flow's latest executions."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from flows.engine import events
from flows.models import Entry, Execution, Flow, Question
from flows.services import access, visibility
from flows.statistics.schemas import Cause, NodeFigures, Sample
from flows.status import ExecutionStatus
from qadra.core.actors import Actor

MAX_EXECUTIONS = 200
MAX_EVENTS = 50_000
"""The sample stops short of this many events, though it always has the latest execution."""
MAX_CAUSE_LENGTH = 300

_EVENTS = ("node_started", "node_completed", "node_failed", "node_waiting", "child_finished")
_NUMBER_OR_ID = re.compile(r"[0-9a-f-]*[0-9][0-9a-f-]*")

Span = tuple[datetime, datetime]


@dataclass
class _Tally:
    """What the sample has shown of one node so far."""

    counts: Counter[str] = field(default_factory=Counter)
    working: list[float] = field(default_factory=list)
    waiting: list[float] = field(default_factory=list)
    errors: dict[str, list[tuple[datetime, str, UUID]]] = field(default_factory=lambda: defaultdict(list))

    def add_visit(self, visit: Span, waits: Iterable[Span], *, has_ended: bool = True) -> None:
        waited = _covered(visit, waits)
        self.counts["visits"] += 1
        self.waiting += [waited] if waited else []
        self.working += [_seconds(visit) - waited] if has_ended else []

    def add_error(self, error: str, at: datetime, execution_id: UUID) -> None:
        error = error if len(error) <= MAX_CAUSE_LENGTH else f"{error[:MAX_CAUSE_LENGTH]}…"
        self.errors[_NUMBER_OR_ID.sub("#", error)].append((at, error, execution_id))

    def cause(self) -> Cause | None:
        if not self.errors:
            return None
        alike = max(self.errors.values(), key=len)
        _, error, execution_id = max(alike)
        return Cause(error=error, count=len(alike), execution_id=execution_id)


def of_latest(actor: Actor, flow: Flow, rows: QuerySet[Execution]) -> Sample:
    sampled = _latest(rows)
    waits, hidden = _waits(sampled), access.withheld(actor, list(sampled.values()))
    roots = Execution.objects.filter(pk__in={row.root_id for row in sampled.values()})
    replays = set(roots.exclude(origin_kind="").values_list("pk", flat=True))
    entries = Entry.objects.filter(execution__in=list(sampled), event__in=_EVENTS).order_by("execution", "seq")
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for id, journal in groupby(entries.values_list("execution", "event", "data", "at").iterator(200), itemgetter(0)):
        row = sampled[id]
        _read(row, journal, waits[id], tallies, is_replay=row.root_id in replays, is_withheld=row.root_id in hidden)

    working, waiting = [], []
    for row in sampled.values():
        if row.status == ExecutionStatus.COMPLETED and row.started_at and row.completed_at:
            whole = (row.started_at, row.completed_at)
            waited = _covered(whole, (span for spans in waits[row.id].values() for span in spans))
            working.append(_seconds(whole) - waited)
            waiting += [waited] if waited else []
    labels = _labels(flow)
    nodes = [_figures(node_id, tally, labels) for node_id, tally in tallies.items() if tally.counts]
    return Sample(
        executions=len(sampled),
        median_working_seconds=percentile(working, 50),
        median_waiting_seconds=percentile(waiting, 50),
        nodes=sorted(nodes, key=lambda node: -node.working_seconds),
    )


def _latest(rows: QuerySet[Execution]) -> dict[UUID, Execution]:
    columns = ("seq", "status", "created_at", "started_at", "completed_at", *visibility.EXECUTION_COLUMNS)
    sampled, length = dict[UUID, Execution](), 0
    for row in rows.exclude(completed_at=None).order_by("-created_at").only(*columns)[:MAX_EXECUTIONS]:
        if (length := length + row.seq) > MAX_EVENTS and sampled:
            break
        sampled[row.id] = row
    return sampled


def _waits(sampled: dict[UUID, Execution]) -> dict[UUID, dict[str, list[Span]]]:
    """Return, by execution and node, when a question was open there or in a child that the node waited for."""
    waits: dict[UUID, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    asked = Question.objects.filter(root_id__in={row.root_id for row in sampled.values()})
    for lineage, opened, closed in asked.values_list("lineage", "created_at", "closed_at").iterator():
        for execution_id, node_id in lineage:
            if closed and UUID(execution_id) in sampled:
                waits[UUID(execution_id)][node_id].append((opened, closed))
    return waits


def _read(
    row: Execution,
    journal: Iterable[tuple[UUID, str, dict[str, Any], datetime]],
    waits: dict[str, list[Span]],
    tallies: dict[str, _Tally],
    *,
    is_replay: bool,
    is_withheld: bool,
) -> None:
    """Add one execution's steps to the tallies. A visit lasts through all its attempts, and the pauses between them."""
    began: dict[str, datetime] = {}
    tolerant: dict[str, bool] = {}
    for _, event, data, at in journal:
        node_id, tally = data["node_id"], tallies[data["node_id"]]
        is_own = not is_replay or at >= row.created_at  # what a replay took over counts where it ran
        if event == "node_started":
            began.setdefault(node_id, at if is_own else row.created_at)
        elif event == "node_waiting":
            tolerant[node_id] = data.get("tolerate_failure", False)
        elif event != "child_finished" and "retry_at" not in data:
            start = began.pop(node_id, at)
            if is_own:
                tally.add_visit((start, at), waits[node_id])
        if is_own and "error" in data and (event == "node_failed" or (tolerant.get(node_id) and "key" not in data)):
            tally.counts.update(_kinds_of_failure(event, data))
            if not is_withheld:
                tally.add_error(_error(event, data), at, row.id)
    for node_id, start in began.items():
        tallies[node_id].add_visit((start, row.completed_at or start), waits[node_id], has_ended=False)


def _error(event: str, data: dict[str, Any]) -> str:
    failure = events.read(event, data)
    return (failure.cause if isinstance(failure, events.ChildFinished) else None) or data["error"]


def _kinds_of_failure(event: str, data: dict[str, Any]) -> list[str]:
    if event == "child_finished":
        return ["failed_items"]
    return ["failures", *(["retried"] if "retry_at" in data else ["caught"] if data.get("next") else [])]


def _figures(node_id: str, tally: _Tally, labels: dict[str, str]) -> NodeFigures:
    return NodeFigures(
        node_id=node_id,
        label=labels.get(node_id, node_id),
        is_removed=node_id not in labels,
        **{name: tally.counts[name] for name in ("visits", "failures", "retried", "caught", "failed_items")},
        working_seconds=round(sum(tally.working), 6),
        median_seconds=percentile(tally.working, 50),
        p95_seconds=percentile(tally.working, 95),
        waiting_seconds=round(sum(tally.waiting), 6),
        median_waiting_seconds=percentile(tally.waiting, 50),
        cause=tally.cause(),
    )


def _labels(flow: Flow) -> dict[str, str]:
    """Return the names of the flow's nodes, by id. A graph with errors is read as far as it is well formed."""
    nodes = flow.flow_data.get("nodes")
    labels = {}
    for node in nodes if isinstance(nodes, list) else ():
        if isinstance(node, dict) and isinstance(node_id := node.get("id"), str):
            label = node["data"].get("label") if isinstance(node.get("data"), dict) else None
            labels[node_id] = label if label and isinstance(label, str) else node_id
    return labels


def _seconds(span: Span) -> float:
    return max((span[1] - span[0]).total_seconds(), 0)


def _covered(whole: Span, spans: Iterable[Span]) -> float:
    """Return for how many seconds of the whole at least one of these spans lasted."""
    (reached, end), seconds = whole, 0.0
    for since, until in sorted(span for span in spans if span[0] < end and span[1] > reached):
        seconds += _seconds((max(since, reached), min(until, end)))
        reached = max(reached, until)
    return min(seconds, _seconds(whole))


def percentile(values: Sequence[float], percent: int) -> float | None:
    return round(sorted(values)[math.ceil(len(values) * percent / 100) - 1], 6) if values else None
