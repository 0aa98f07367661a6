"""Reading and appending events. Whoever appends holds the lock on the execution's head."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.utils import timezone

from flows.engine import events
from flows.engine.events import Event
from flows.engine.progress import Progress, unvisited
from flows.engine.streaming import publisher
from flows.models import Execution, Head
from flows.status import AT_REST
from qadra.core import db, jsonvalues

MAX_SEQ = 2**31 - 1
LARGEST_STATEMENT = 32
"""In events."""

_INSERT = "INSERT INTO flow_events (execution_id, seq, event, data, at)"
_MOVE_HEAD = "UPDATE flow_heads SET seq = %s WHERE execution_id = %s AND owner = %s AND seq = %s RETURNING execution_id"
_TAILS = (
    "WITH wanted (place, id, known) AS (VALUES {}) SELECT place, seq, event, data "
    "FROM wanted JOIN flow_events ON execution_id = id AND seq > known ORDER BY place, seq"
)
_COMING_TO_REST = (events.FlowPaused, events.FlowCompleted, events.FlowFailed, events.FlowCancelled)


def read(execution_id: UUID, *, after: int = 0, through: int | None = None) -> Iterator[Event]:
    query = "SELECT event, data FROM flow_events WHERE execution_id = %s AND seq > %s AND seq <= %s ORDER BY seq"
    entries = db.sql(query, execution_id, after, MAX_SEQ if through is None else through)
    return (events.read(name, json.loads(data)) for name, data in entries)


def load(execution: Execution, *, through: int | None = None) -> tuple[Progress, int]:
    """The checkpoint with the journal's tail folded onto it, and the `seq` that this comes to."""
    progress, seq = Progress.from_checkpoint(execution), execution.seq
    # An execution comes to rest in the transaction that writes its checkpoint.
    if (execution.status not in AT_REST) if through is None else through > seq:
        for event in read(execution.id, after=seq, through=through):
            progress.apply(event)
            seq += 1
    return progress, seq


def load_each(executions: Sequence[Execution]) -> list[tuple[Progress, int]]:
    """What `load` gives for each execution, with the tails of all their journals read in one query."""
    folded = [(Progress.from_checkpoint(execution), execution.seq) for execution in executions]
    if moving := [(place, row.id, row.seq) for place, row in enumerate(executions) if row.status not in AT_REST]:
        query = _TAILS.format(", ".join(["(%s, %s, %s)"] * len(moving)))
        for place, seq, name, data in db.sql(query, *(value for wanted in moving for value in wanted)):
            progress, _ = folded[place]
            progress.apply(events.read(name, json.loads(data)))
            folded[place] = progress, seq
    return folded


def fold(execution: Execution, *, through: int | None = None) -> tuple[Progress, int]:
    """Progress as it stood at an event, from the journal alone."""
    progress, seq = Progress(state=dict(execution.input), node_states=unvisited(list(execution.node_states))), 0
    for event in read(execution.id, through=through):
        progress.apply(event)
        seq += 1
    return progress, seq


def append(head: Head, batch: Sequence[Event]) -> None:
    """Append under the head's lock. The caller saves the head, or deletes it."""
    execution_id, now = head.pk, timezone.now()
    for first in range(0, len(batch), LARGEST_STATEMENT):
        rows = _rows(head.seq + first, batch[first : first + LARGEST_STATEMENT])
        values = ", ".join(["(%s, %s, %s, %s, %s)"] * len(rows))
        db.sql(f"{_INSERT} VALUES {values}", *(value for row in rows for value in (execution_id, *row, now)))
    head.seq += len(batch)
    rests = isinstance(batch[-1], _COMING_TO_REST)
    transaction.on_commit(lambda: publisher.announce(execution_id, rests=rests))


def append_as_owner(execution_id: UUID, owner: UUID, seq: int, batch: Sequence[Event]) -> bool:
    """The hot path. It appends only if `owner` still holds the lease and has seen every event."""
    own, move = connections[DEFAULT_DB_ALIAS], (seq + len(batch), execution_id, owner, seq)
    if own.vendor != "postgresql":
        with db.writing():
            if moved := bool(db.sql(_MOVE_HEAD, *move)):
                append(Head(execution_id=execution_id, seq=seq), batch)
        return moved
    values = (value for row in _rows(seq, batch) for value in row)
    if moved := bool(db.sql(_move_and_insert(len(batch)), *move, timezone.now(), *values)):
        if own.in_atomic_block:
            own.on_commit(lambda: publisher.announce(execution_id))
        else:
            publisher.announce(execution_id)
    return moved


@cache
def _move_and_insert(count: int) -> str:
    """One statement, so one round trip and no open transaction."""
    values = ", ".join(["(%s::integer, %s::text, %s::text)"] * count)
    insert = f"{_INSERT} SELECT execution_id, batch.*, %s FROM moved, (VALUES {values}) AS batch"
    return f"WITH moved AS ({_MOVE_HEAD}) {insert} RETURNING seq"


def _rows(after: int, batch: Sequence[Event]) -> list[tuple[int, str, str]]:
    return [(seq, event.name, jsonvalues.dumps(event.data())) for seq, event in enumerate(batch, after + 1)]
