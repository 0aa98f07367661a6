"""Reading and appending events. Whoever appends holds the lock on the execution's head."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import reduce
from operator import or_
from typing import NamedTuple
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Q, Sum
from django.utils import timezone

from flows.engine import call_history, events
from flows.engine.events import Event
from flows.engine.progress import Progress, unvisited
from flows.engine.streaming import publisher
from flows.models import Entry, Execution, Head
from flows.status import AT_REST
from qadra.core import db, jsonvalues
from qadra.core.parts import size_of

MAX_SEQ = 2**31 - 1
MAX_EVENTS_PER_INSERT = 32
FIRST_PAGE_SIZE, PAGE_SIZE = 32, 500
LARGE_EVENT_BYTES = 8_192

_INSERT = "INSERT INTO flow_events (execution_id, seq, event, data, at)"
_TAILS = (
    "WITH wanted (place, id, known) AS (VALUES {}) SELECT place, seq, event, data "
    "FROM wanted JOIN flow_events ON execution_id = id AND seq > known ORDER BY place, seq"
)
_COMING_TO_REST = (events.FlowPaused, events.FlowCompleted, events.FlowFailed, events.FlowCancelled)

Encoded = tuple[str, str]
"""An event's name, and its data as it is stored."""


class Stored(NamedTuple):
    seq: int
    event: str
    data: str
    at: datetime


class VisitPlace(NamedTuple):
    """Where the events of one visit to a node are."""

    execution_id: UUID
    node_id: str
    visit: int
    first_seq: int


def read(
    execution_id: UUID, *, after: int = 0, through: int | None = None, names: Collection[str] = ()
) -> Iterator[Event]:
    """Yield events, or with `names` only those of some types."""
    for entry in entries(execution_id, after=after, through=through, names=names):
        yield events.read(entry.event, jsonvalues.parse(entry.data))


def entries(
    execution_id: UUID, *, after: int = 0, through: int | None = None, names: Collection[str] = ()
) -> Iterator[Stored]:
    """Yield events as they are stored. They are read a page at a time, and each large one by itself."""
    size = "length(CAST(data AS blob))" if connection.vendor == "sqlite" else "octet_length(data)"
    named = f"AND event IN ({', '.join(['%s'] * len(names))})" if names else ""
    query = (
        f"SELECT seq, event, CASE WHEN {size} <= {LARGE_EVENT_BYTES} THEN data END, at FROM flow_events "
        f"WHERE execution_id = %s AND seq > %s AND seq <= %s {named} ORDER BY seq LIMIT %s"
    )
    count = FIRST_PAGE_SIZE
    while True:
        page = db.sql(query, execution_id, after, MAX_SEQ if through is None else through, *names, count)
        for after, name, data, at in page:
            if data is None and not (data := _large_data(execution_id, after)):
                return  # the execution has been deleted meanwhile
            yield Stored(after, name, data, at if at.tzinfo else at.replace(tzinfo=UTC))
        if len(page) < count:
            return
        count = PAGE_SIZE


def _large_data(execution_id: UUID, seq: int) -> str | None:
    found = db.sql("SELECT data FROM flow_events WHERE execution_id = %s AND seq = %s", execution_id, seq)
    return found[0][0] if found else None


def bytes_after(execution_id: UUID, seq: int) -> int:
    later = Entry.objects.filter(execution=execution_id, seq__gt=seq)
    return later.aggregate(total=Sum(size_of("data")))["total"] or 0


def read_visit(execution_id: UUID, node_id: str, visit: int) -> list[Event]:
    """Return the events that a visit's `CallHistory` folds."""
    [timed] = read_visits([VisitPlace(execution_id, node_id, visit, visit_start(execution_id, node_id, visit))])
    return [event for event, _ in timed]


def read_visits(places: Sequence[VisitPlace]) -> list[list[tuple[Event, datetime]]]:
    """Return what `read_visit` would for each of these visits, with the events' times, in one query."""
    since = reduce(or_, (Q(execution=place.execution_id, seq__gte=place.first_seq) for place in places), Q(seq__in=[]))
    rows = Entry.objects.filter(since, event__in=call_history.EVENT_NAMES).order_by("seq")
    by_node = defaultdict(list)
    for execution_id, name, data, at in rows.values_list("execution", "event", "data", "at"):
        by_node[execution_id, data["node_id"]].append((name, data, at))
    return [
        [
            (events.read(name, data), at)
            for name, data, at in by_node[place.execution_id, place.node_id]
            if data.get("visit", place.visit) == place.visit
        ]
        for place in places
    ]


def visit_start(execution_id: UUID, node_id: str, visit: int) -> int:
    """Return the `seq` at which a visit began. The journal is searched from its end, so earlier steps cost nothing."""
    starts = Entry.objects.filter(execution=execution_id, event=events.NodeStarted.name).order_by("-seq")
    before, size = MAX_SEQ, FIRST_PAGE_SIZE
    while page := list(starts.filter(seq__lt=before).values_list("seq", "data")[:size]):
        for seq, data in page:
            if data == {"node_id": node_id, "visit": visit, "attempt": 1}:
                return seq
        before, size = page[-1][0], size * 4
    return 0


def load(execution: Execution, *, through: int | None = None) -> tuple[Progress, int]:
    """Return the execution's progress (its checkpoint, with later events applied) and the `seq` of the last event."""
    progress, seq = Progress.from_checkpoint(execution), execution.seq
    # An execution comes to rest in the transaction that writes its checkpoint.
    if (execution.status not in AT_REST) if through is None else through > seq:
        for event in read(execution.id, after=seq, through=through):
            progress.apply(event)
            seq += 1
    return progress, seq


def load_many(executions: Sequence[Execution]) -> list[tuple[Progress, int]]:
    """Return what `load` would for each execution, reading the later events of all of them in one query."""
    folded = [(Progress.from_checkpoint(execution), execution.seq) for execution in executions]
    if running := [(index, row.id, row.seq) for index, row in enumerate(executions) if row.status not in AT_REST]:
        query = _TAILS.format(", ".join(["(%s, %s, %s)"] * len(running)))
        for index, seq, name, data in db.sql(query, *(value for row in running for value in row)):
            progress, _ = folded[index]
            progress.apply(events.read(name, json.loads(data)))
            folded[index] = progress, seq
    return folded


def fold(execution: Execution, *, through: int | None = None) -> tuple[Progress, int]:
    """Return the progress just after event `through`, and its `seq`, from the journal alone and with no checkpoint."""
    progress, seq = Progress(state=dict(execution.input), node_states=unvisited(list(execution.node_states))), 0
    for event in read(execution.id, through=through):
        progress.apply(event)
        seq += 1
    return progress, seq


def encode(batch: Sequence[Event]) -> list[Encoded]:
    return [(event.name, event.text()) for event in batch]


def append(head: Head, batch: Sequence[Event], encoded: Sequence[Encoded] | None = None) -> None:
    """Append events while holding the head's lock. The caller then saves the head, or deletes it."""
    execution_id, at_rest = head.pk, isinstance(batch[-1], _COMING_TO_REST)
    insert(execution_id, head.seq, encoded or encode(batch), timezone.now())
    head.seq += len(batch)
    transaction.on_commit(lambda: publisher.announce(execution_id, at_rest=at_rest))


def insert(execution_id: UUID, after: int, encoded: Sequence[Encoded], at: datetime) -> None:
    rows = [(execution_id, seq, *entry, at) for seq, entry in enumerate(encoded, after + 1)]
    for first in range(0, len(rows), MAX_EVENTS_PER_INSERT):
        some = rows[first : first + MAX_EVENTS_PER_INSERT]
        values = ", ".join(["(%s, %s, %s, %s, %s)"] * len(some))
        db.sql(f"{_INSERT} VALUES {values}", *(value for row in some for value in row))
