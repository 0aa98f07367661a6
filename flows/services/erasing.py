"""Deleting many executions in short transactions, so that nobody waits long for SQLite's one lock."""

from collections.abc import Iterator
from uuid import UUID

from django.db.models import BigIntegerField, QuerySet
from django.db.models.functions import Cast

from flows.models import Execution
from qadra.core import db
from qadra.core.parts import size_of

BATCH = 100
BYTES_PER_BATCH = 20_000_000

_SIZE = Cast("seq", BigIntegerField()) * 1_000 + size_of("input", "state", "output") * 2
"""A guess at an execution's bytes, whose journal holds its values again."""


def is_one_batch(executions: QuerySet[Execution]) -> bool:
    sizes = list(executions.order_by().values_list(_SIZE, flat=True)[: BATCH + 1])
    return len(sizes) <= BATCH and sum(sizes) <= BYTES_PER_BATCH


def erase(executions: QuerySet[Execution]) -> Iterator[int]:
    """Delete these executions and their descendants. After each transaction, yield how many of the former went.

    Each transaction checks again that they are among `executions`. If this is cut short, one may lack some children.
    """
    for batch in _batches(list(executions.order_by().values_list("pk", _SIZE))):
        chosen = db.still_among(executions, batch)
        for level in _descendants(batch):
            for some in _batches(level):
                with db.writing(is_batch=True):
                    if chosen.count() < len(batch):
                        break  # whatever is still to go then goes whole, below
                    Execution.objects.filter(pk__in=some).only("pk").delete()
                yield 0
        yield db.delete_unlocked(chosen)


def _descendants(ids: list[UUID]) -> list[list[tuple[UUID, int]]]:
    """Return the ids and the sizes of each generation, the youngest first."""
    levels: list[list[tuple[UUID, int]]] = []
    while ids:
        children = (Execution.objects.filter(parent__in=ids[at : at + BATCH]) for at in range(0, len(ids), BATCH))
        levels.insert(0, level := [row for rows in children for row in rows.values_list("pk", _SIZE)])
        ids = [child_id for child_id, _ in level]
    return levels


def _batches(rows: list[tuple[UUID, int]]) -> Iterator[list[UUID]]:
    batch: list[UUID] = []
    total = 0
    for execution_id, size in rows:
        batch.append(execution_id)
        if (total := total + size) >= BYTES_PER_BATCH or len(batch) == BATCH:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
