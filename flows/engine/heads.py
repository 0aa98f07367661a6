"""Raw SQL on executions' heads. Each execution runs several statements, and the ORM would cost more than they do."""

import time
from collections.abc import Collection
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection

from flows.engine import stored
from flows.models import Head
from qadra.core import db
from qadra.core.fairness import Share
from qadra.core.reserved import ReservedConnection

HEAD_START = 1.0
"""Seconds that a message has to reach a worker, before the sweep takes the execution to be due."""

WAKING = "wakes = wakes + 1, due = CASE WHEN owner IS NOT NULL OR due < {0} THEN due ELSE {0} END"
"""While a head has an owner, `due` ends the lease, and `wakes` stops a release that is unaware of the wake-up."""

_for_leases = ReservedConnection()


class Claimed(NamedTuple):
    execution_id: UUID
    share: Share
    seq: int
    wakes: int
    takeovers: int
    missing_types: str
    row: tuple[Any, ...] | None
    """The execution's row for `stored.parse`, if it came with the claim."""


def due_soon() -> float:
    return time.time() + HEAD_START


def claim(ids: Collection[UUID], owner: UUID, *, now: float, until: float) -> list[Claimed]:
    """Take the lease of each of these executions that has work to do and no live owner.

    The claim need not reach the disk: if it is lost, the driver's first commit is refused.
    """
    among, listed = db.among(ids)
    free = _unlocked(f"execution_id {among} AND (owner IS NULL AND due IS NOT NULL OR due <= %s)")
    statement = (
        "UPDATE flow_heads SET takeovers = takeovers + CASE WHEN owner IS NULL THEN 0 ELSE 1 END, owner = %s, due = %s "
        f"WHERE {free} RETURNING execution_id, tenant_id, flow_id, seq, wakes, takeovers, missing_types"
    )
    if connection.vendor == "postgresql":
        statement = (
            f"WITH claimed AS ({statement}, {db.UNFLUSHED}) SELECT claimed.*, {stored.columns()} "
            f"FROM claimed LEFT JOIN flow_executions ON id = execution_id AND {stored.IS_SMALL}"
        )
    with db.one_write(is_urgent=True):
        rows = _for_leases.sql(statement, owner, until, listed, now)
    return [
        Claimed(db.as_uuid(row[0]), _share(*row[1:3]), *row[3:7], row[8:] if row[8:] and row[8] else None)  # type: ignore[call-arg]
        for row in rows
    ]


def renew(ids: Collection[UUID], owners: Collection[UUID], *, until: float) -> dict[UUID, UUID]:
    """Extend these leases, and return the owner of each that was extended."""
    (among, listed), (_, listed_owners) = db.among(ids), db.among(owners)
    owned = _unlocked(f"execution_id {among} AND owner {among}")
    statement = f"UPDATE flow_heads SET due = %s WHERE {owned} RETURNING execution_id, owner"
    with db.one_write(is_urgent=True):
        rows = _for_leases.sql(statement, until, listed, listed_owners)
    return {db.as_uuid(execution_id): db.as_uuid(owner) for execution_id, owner in rows}


def owners_and_wakes(ids: Collection[UUID]) -> dict[UUID, tuple[UUID | None, int]]:
    among, listed = db.among(ids)
    rows = _for_leases.sql(f"SELECT execution_id, owner, wakes FROM flow_heads WHERE execution_id {among}", listed)
    return {db.as_uuid(execution_id): (db.as_uuid(owner), wakes) for execution_id, owner, wakes in rows}


def shares(ids: Collection[UUID]) -> dict[UUID, Share]:
    """Return whose work each of these executions is, if it has work to do and no owner."""
    among, listed = db.among(ids)
    waiting = f"execution_id {among} AND owner IS NULL AND due IS NOT NULL"
    rows = _for_leases.sql(f"SELECT execution_id, tenant_id, flow_id FROM flow_heads WHERE {waiting}", listed)
    return {db.as_uuid(execution_id): _share(*share) for execution_id, *share in rows}


def read(execution_id: UUID, *, lock: bool = False) -> Head | None:
    """Return the execution's head, or None once the execution has ended."""
    locking = "FOR UPDATE" if lock and connection.vendor == "postgresql" else ""
    columns = "seq, owner, due, wakes, takeovers"
    for seq, owner, due, wakes, takeovers in db.sql(
        f"SELECT {columns} FROM flow_heads WHERE execution_id = %s {locking}", execution_id
    ):
        owner = db.as_uuid(owner)
        return Head(execution_id=execution_id, seq=seq, owner=owner, due=due, wakes=wakes, takeovers=takeovers)
    return None


def move(execution_id: UUID, owner: UUID, seq: int, *, to: int) -> bool:
    """Move the head on, and return True, only if `owner` still holds the lease and has seen every event."""
    statement = "UPDATE flow_heads SET seq = %s WHERE execution_id = %s AND owner = %s AND seq = %s RETURNING seq"
    return bool(db.sql(statement, to, execution_id, owner, seq))


def save(head: Head, *fields: str) -> None:
    db.update(Head, head.pk, **{name: getattr(head, name) for name in fields})


def delete(execution_id: UUID) -> None:
    db.sql("DELETE FROM flow_heads WHERE execution_id = %s", execution_id)


def wake(execution_id: UUID) -> None:
    """Make the execution due."""
    due = due_soon()
    db.sql(f"UPDATE flow_heads SET {WAKING.format('%s')} WHERE execution_id = %s", due, due, execution_id)


def _unlocked(condition: str) -> str:
    """Narrow a condition to heads that nobody has locked. To wait for several could deadlock with a cancel."""
    if connection.vendor == "sqlite":
        return condition
    return f"execution_id = ANY(ARRAY(SELECT execution_id FROM flow_heads WHERE {condition} FOR UPDATE SKIP LOCKED))"


def _share(tenant_id: Any, flow_id: Any) -> Share:
    return Share(db.as_uuid(tenant_id), db.as_uuid(flow_id))
