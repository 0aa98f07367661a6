"""The one record of what has been read. `visibility` decides from it who may see what, and a tool's rule
whether anything untrusted was read.

A source is recorded before anything that was drawn from it is stored, and is never taken back.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from django.db import connection as database

from flows.models import Execution, Provenance
from qadra.core import db
from qadra.core.models import Connection

Kind = Provenance.Kind

_INSERT = (
    f"INSERT INTO {Provenance._meta.db_table} (subject_id, kind, value) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
)


class Source(NamedTuple):
    kind: str
    value: str


def knowledge(marks: Iterable[str]) -> set[Source]:
    return {Source(Kind.KNOWLEDGE, mark) for mark in marks}


def connection(connection_id: UUID) -> Source:
    return Source(Kind.CONNECTION, str(connection_id))


def execution(execution_id: UUID | None) -> Source:
    """Return the source for an execution's contents or, with None, for those of one that has been deleted."""
    return Source(Kind.EXECUTION, str(execution_id or ""))


def owner(user_id: int | None) -> Source:
    """Return the source that keeps a subject to one user or, with None, to the system administrator."""
    return Source(Kind.OWNER, str(user_id or ""))


def untrusted(what: str) -> Source:
    """Return the record that something from outside was taken in. `what` names it, as `the webhook "orders"`."""
    return Source(Kind.UNTRUSTED, what[:64])


def in_input(found: Iterable[Source]) -> set[Source]:
    """Return the record that a model which had read these sources wrote an execution's input."""
    return {Source(Kind.IN_INPUT, f"{kind}:{value}") for kind, value in found}


def of_input(row: Execution) -> set[Source]:
    """Return what a model had read when it wrote the input of this execution, or of one of its ancestors."""
    recorded = sources([*row.ancestor_ids, row.id], Kind.IN_INPUT)
    return {Source(*value.split(":", 1)) for _, value in recorded}


def record(subject_ids: Iterable[UUID], sources: Iterable[Source]) -> None:
    # In order, so that two transactions which insert the same rows cannot deadlock.
    ordered = sorted(set(sources))
    rows = [Provenance(subject_id=id, **source._asdict()) for id in sorted(set(subject_ids)) for source in ordered]
    if rows:
        with db.one_write():
            Provenance.objects.bulk_create(rows, ignore_conflicts=True)


def record_untrusted(root_id: UUID, what: str) -> None:
    """Record that a family has taken in something from outside, before the step or the call that read it ends."""
    if database.in_atomic_block:  # which may yet be rolled back, so the process must not remember it
        record([root_id], [untrusted(what)])
    else:
        _record_once(root_id, untrusted(what))


@lru_cache(maxsize=4096)
def _record_once(subject_id: UUID, source: Source) -> None:
    # It is flushed at once: a worker can outlive a crash of its database, and would not write a lost row again.
    with db.one_write():
        db.sql(_INSERT, subject_id, str(source.kind), source.value)


def copy_untrusted(subject_ids: Iterable[UUID], *, to: UUID) -> None:
    """Pass on the untrusted things that these subjects have taken in. Call this after reading what they made."""
    record([to], sources(subject_ids, Kind.UNTRUSTED))


def untrusted_reads(root_id: UUID) -> list[str]:
    """Return the names of the untrusted things that a family has taken in."""
    return sorted(value for _, value in sources([root_id], Kind.UNTRUSTED))


def sources(subject_ids: Iterable[UUID], *kinds: str) -> set[Source]:
    """Return all that these subjects have drawn on: of these kinds, if any are given."""
    rows = Provenance.objects.filter(subject_id__in=subject_ids, kind__in=kinds or Kind.values)
    return {Source(*row) for row in rows.values_list("kind", "value")}


def data_sources(subject_ids: Collection[UUID]) -> set[Source]:
    """Return the knowledge and the connections that these subjects, or executions that they drew on, have read."""
    found = sources(subject_ids)
    if executions := [UUID(value) for kind, value in found if kind == Kind.EXECUTION and value]:
        found |= sources(executions)
    return {source for source in found if source.kind in (Kind.KNOWLEDGE, Kind.CONNECTION)}


def restricting(found: Collection[Source]) -> set[Source]:
    """Return those of these sources that can be closed to a member. A connection with no roles is open to all."""
    ids = [value for kind, value in found if kind == Kind.CONNECTION]
    open_to_all = {connection(row.pk) for row in Connection.objects.filter(pk__in=ids) if not row.roles}
    return {source for source in found if source.kind != Kind.UNTRUSTED} - open_to_all


def by_subject(subject_ids: Iterable[UUID]) -> dict[UUID, set[Source]]:
    found: dict[UUID, set[Source]] = {subject_id: set() for subject_id in subject_ids}
    for subject_id, *source in Provenance.objects.filter(subject_id__in=found).values_list(
        "subject_id", "kind", "value"
    ):
        found[subject_id].add(Source(*source))
    return found
