"""The items that failed in Maps which went on past them: finding them in a journal, and keeping their count.

An execution's `failed_items` is its own failed items, and the `failed_items` of each child that has not failed. The
items of an attempt that itself failed are left out, since nothing went on past those.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.db.models import F
from django.db.models.functions import Greatest

from flows.engine import events, journal
from flows.engine.runtime import Writer
from flows.models import Execution

_EVENT_NAMES = ("node_waiting", "child_started", "child_finished", "node_completed", "node_failed")
_IDS_PER_QUERY = 5_000


@dataclass(kw_only=True)
class ChildRun:
    """One item of a step, or the child of one of its recorded calls. A place is an index into the events."""

    wait: events.NodeWaiting
    index: int
    child_id: UUID | None
    cause: str | None = None
    """Why it failed, if it did."""
    finished_at: int | None = None
    step_ended_at: int | None = None

    def failures(self, counts: Mapping[UUID, int]) -> int:
        """Return how many failed items this stands for, given the `failed_items` of children."""
        return 1 if self.cause else counts.get(self.child_id, 0) if self.child_id else 0


def child_runs(history: Iterable[events.Event]) -> list[ChildRun]:
    """Return the children of a journal that count, in the order of their steps and then of their items."""
    waits: dict[tuple[str, str | None], tuple[int, events.NodeWaiting]] = {}
    runs: dict[tuple[int, int], ChildRun] = {}
    of_open_steps: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for place, event in enumerate(history):
        if isinstance(event, events.NodeWaiting):
            waits[event.node_id, event.key] = place, event
        elif isinstance(event, events.ChildStarted | events.ChildFinished):
            began, wait = waits[event.node_id, event.key]
            if (key := (began, event.index)) not in runs:
                runs[key] = ChildRun(wait=wait, index=event.index, child_id=event.child_id)
                of_open_steps[event.node_id].append(key)
            if isinstance(event, events.ChildFinished):
                runs[key].cause, runs[key].finished_at = event.cause, place
        elif isinstance(event, events.StepEnded):
            for key in of_open_steps.pop(event.node_id, ()):
                if isinstance(event, events.NodeFailed) and runs[key].wait.key is None:
                    del runs[key]
                elif isinstance(event, events.NodeFailed) and not event.handle:  # a recorded call outlives an attempt
                    of_open_steps[event.node_id].append(key)
                else:
                    runs[key].step_ended_at = place
    return [runs[key] for key in sorted(runs)]


def read(execution_id: UUID) -> list[ChildRun]:
    return child_runs(journal.read(execution_id, names=_EVENT_NAMES))


def counts_below(runs: Iterable[ChildRun]) -> dict[UUID, int]:
    """Return the `failed_items` of those of these children that have some, and have not failed themselves."""
    ids = [run.child_id for run in runs if run.child_id and not run.cause]
    counts: dict[UUID, int] = {}
    for first in range(0, len(ids), _IDS_PER_QUERY):
        children = Execution.objects.filter(pk__in=ids[first : first + _IDS_PER_QUERY], failed_items__gt=0)
        counts.update(children.values_list("pk", "failed_items"))
    return counts


def total(runs: list[ChildRun]) -> int:
    counts = counts_below(runs)
    return sum(run.failures(counts) for run in runs)


class Tally:
    """Keeps the count of a driver's execution and of its ancestors, in the commits that change it.

    Those hold the family's lock, so no child's count can move between reading it and writing its parent's.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer, self._execution = writer, writer.execution
        self._change, self._is_stale = 0, False

    def add(self, change: int) -> None:
        self._change += change
        self._writer.on_commit(self._save)

    def count_again(self) -> None:
        self._is_stale = True
        self._writer.on_commit(self._save)

    def _save(self) -> None:
        change, is_stale, own = self._change, self._is_stale, self._execution.id
        self._change, self._is_stale = 0, False
        if is_stale:
            stored = Execution.objects.values_list("failed_items", flat=True).get(pk=own)
            change = total(read(own)) - stored if stored or change else 0
        if change:
            line = Execution.objects.filter(pk__in=[*self._execution.ancestor_ids, own])
            line.update(failed_items=Greatest(F("failed_items") + change, 0))


def count_stored(apps: Any, schema_editor: Any) -> None:
    """Fill `failed_items` for the executions that were stored without it. A migration runs this, so its name stays."""
    entries = apps.get_model("flows", "Entry").objects
    parents = entries.filter(event__in=("child_started", "child_finished")).values("execution")
    rows = entries.filter(execution__in=parents, event__in=_EVENT_NAMES).order_by("execution_id", "seq")
    own: dict[UUID, int] = {}
    below: dict[UUID, list[UUID]] = {}
    for parent_id, history in groupby(rows.values_list("execution", "event", "data").iterator(), itemgetter(0)):
        runs = child_runs(events.read(name, data) for _, name, data in history)
        own[parent_id] = sum(1 for run in runs if run.cause)
        below[parent_id] = [run.child_id for run in runs if run.child_id and not run.cause]

    def count(execution_id: UUID) -> int:
        return own.get(execution_id, 0) + sum(map(count, below.get(execution_id, ())))

    for parent_id in own:
        if failed := count(parent_id):
            apps.get_model("flows", "Execution").objects.filter(pk=parent_id).update(failed_items=failed)
