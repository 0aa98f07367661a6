"""Reading and appending events. Whoever appends holds the lock on the execution's head."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from flows.engine import events, live
from flows.engine.events import Event
from flows.engine.progress import Progress, unvisited
from flows.models import Entry, Execution, Head
from flows.status import AT_REST
from qadra.core import db, jsonvalues

_INSERT = "INSERT INTO flow_events (execution_id, seq, event, data, at)"
_MOVE_HEAD = "UPDATE flow_heads SET seq = %s WHERE execution_id = %s AND owner = %s AND seq = %s"


def read(execution_id: UUID, *, after: int = 0, through: int | None = None) -> Iterator[Event]:
    entries = Entry.objects.filter(execution_id=execution_id, seq__gt=after).order_by("seq")
    if through is not None:
        entries = entries.filter(seq__lte=through)
    return (events.read(name, data) for name, data in entries.values_list("event", "data"))


def load(execution: Execution, *, through: int | None = None) -> tuple[Progress, int]:
    """The checkpoint with the journal's tail folded onto it, and the `seq` that this comes to."""
    progress, seq = Progress.from_checkpoint(execution), execution.seq
    # An execution comes to rest in the transaction that writes its checkpoint.
    if (execution.status not in AT_REST) if through is None else through > seq:
        for event in read(execution.id, after=seq, through=through):
            progress.apply(event)
            seq += 1
    return progress, seq


def replay(execution: Execution, *, through: int | None = None) -> tuple[Progress, int]:
    """Progress as it stood at an event, from the journal alone."""
    progress, seq = Progress(state=dict(execution.input), node_states=unvisited(list(execution.node_states))), 0
    for event in read(execution.id, through=through):
        progress.apply(event)
        seq += 1
    return progress, seq


def append(head: Head, batch: Sequence[Event]) -> None:
    """Append under the head's lock. The caller saves the head, or deletes it."""
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    rows = [(_key(head.pk), *row, now) for row in _rows(head.seq, batch)]
    with connection.cursor() as cursor:
        cursor.executemany(f"{_INSERT} VALUES (%s, %s, %s, %s, %s)", rows)
    head.seq += len(batch)
    execution_id = head.pk
    transaction.on_commit(lambda: live.announce(execution_id))


def append_as_owner(execution_id: UUID, owner: UUID, seq: int, batch: Sequence[Event]) -> bool:
    """The hot path. It appends only if `owner` still holds the lease and has seen every event."""
    move = (seq + len(batch), _key(execution_id), _key(owner), seq)
    if connection.vendor != "postgresql":
        with db.writing(), connection.cursor() as cursor:
            cursor.execute(_MOVE_HEAD, move)
            if moved := cursor.rowcount == 1:
                append(Head(execution_id=execution_id, seq=seq), batch)
        return moved
    # One statement, so one round trip and no open transaction. Django's cursor would not prepare it.
    values = ", ".join(["(%s::integer, %s::text, %s::text)"] * len(batch))
    statement = (
        f"WITH moved AS ({_MOVE_HEAD} RETURNING execution_id) "
        f"{_INSERT} SELECT execution_id, batch.*, %s FROM moved, (VALUES {values}) AS batch"
    )
    parameters = [*move, timezone.now(), *(value for row in _rows(seq, batch) for value in row)]
    if moved := db.execute_prepared(statement, parameters) > 0:
        transaction.on_commit(lambda: live.announce(execution_id))
    return moved


def _rows(after: int, batch: Sequence[Event]) -> list[tuple[int, str, str]]:
    return [(seq, event.name, jsonvalues.dumps(event.data())) for seq, event in enumerate(batch, after + 1)]


def _key(value: UUID) -> Any:
    return value if connection.features.has_native_uuid_field else value.hex
