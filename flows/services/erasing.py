"""Deleting many executions in short transactions, so that nobody waits long for SQLite's one lock."""

from collections.abc import Iterator
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from flows.models import Execution
from qadra.core import db

BATCH = 200
EVENTS_PER_BATCH = 20_000


def erase(executions: QuerySet[Execution]) -> Iterator[int]:
    """Delete these executions and their descendants. After each transaction, yield how many of the former went.

    Each transaction checks again that they are among `executions`. If this is cut short, one may lack some children.
    """
    for batch in _batches(list(executions.order_by().values_list("pk", "seq"))):
        # As a subquery, the conditions cannot lead SQLite to scan their index in place of finding rows by key.
        chosen = Execution.objects.filter(Exists(executions.filter(pk=OuterRef("pk"))), pk__in=batch)
        for level in _descendants(batch):
            for some in _batches(level):
                with db.writing(is_batch=True):
                    if chosen.count() < len(batch):
                        break  # whatever is still to go then goes whole, below
                    Execution.objects.filter(pk__in=some).only("pk").delete()
                yield 0
        with db.writing(is_batch=True):
            # Another worker may be pruning too.
            locked = list(chosen.select_for_update(skip_locked=True).values_list("pk", flat=True))
            gone = list(chosen.filter(pk__in=locked).values_list("pk", flat=True))
            Execution.objects.filter(pk__in=gone).only("pk").delete()
        yield len(gone)


def _descendants(ids: list[UUID]) -> list[list[tuple[UUID, int]]]:
    """Return the ids and the numbers of events of each generation, the youngest first."""
    levels: list[list[tuple[UUID, int]]] = []
    while ids:
        children = (Execution.objects.filter(parent__in=ids[at : at + BATCH]) for at in range(0, len(ids), BATCH))
        levels.insert(0, level := [row for rows in children for row in rows.values_list("pk", "seq")])
        ids = [child_id for child_id, _ in level]
    return levels


def _batches(rows: list[tuple[UUID, int]]) -> Iterator[list[UUID]]:
    batch: list[UUID] = []
    events = 0
    for execution_id, seq in rows:
        batch.append(execution_id)
        if (events := events + seq) >= EVENTS_PER_BATCH or len(batch) == BATCH:
            yield batch
            batch, events = [], 0
    if batch:
        yield batch
