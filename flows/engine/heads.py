"""Raw SQL on an execution's head. Each execution runs several statements, and the ORM would cost more than they do."""

from uuid import UUID

from django.db import connection

from flows.models import Head
from qadra.core import db


def claim(execution_id: UUID, owner: UUID, *, now: float, until: float) -> Head | None:
    """Take the lease and return the head, if the execution has work to do and no live owner."""
    with db.one_write():
        claimed = db.sql(
            "UPDATE flow_heads SET takeovers = takeovers + CASE WHEN owner IS NULL THEN 0 ELSE 1 END, "
            "owner = %s, due = %s WHERE execution_id = %s AND (owner IS NULL AND due IS NOT NULL OR due <= %s) "
            "RETURNING seq, wakes, takeovers, missing_types",
            *(owner, until, execution_id, now),
        )
    for seq, wakes, takeovers, types in claimed:
        return Head(
            execution_id=execution_id,
            seq=seq,
            owner=owner,
            due=until,
            wakes=wakes,
            takeovers=takeovers,
            missing_types=types,
        )
    return None


def read(execution_id: UUID, *, lock: bool = False) -> Head | None:
    """Return the execution's head, or None once the execution has ended."""
    locking = "FOR UPDATE" if lock and connection.vendor == "postgresql" else ""
    columns = "seq, owner, due, wakes, takeovers"
    for seq, owner, due, wakes, takeovers in db.sql(
        f"SELECT {columns} FROM flow_heads WHERE execution_id = %s {locking}", execution_id
    ):
        owner = UUID(owner) if isinstance(owner, str) else owner
        return Head(execution_id=execution_id, seq=seq, owner=owner, due=due, wakes=wakes, takeovers=takeovers)
    return None


def save(head: Head, *fields: str) -> None:
    db.update(Head, head.pk, **{name: getattr(head, name) for name in fields})


def delete(head: Head) -> None:
    db.sql("DELETE FROM flow_heads WHERE execution_id = %s", head.pk)


def wake(execution_id: UUID, due: float) -> None:
    """Make the execution due. While it has an owner, `due` ends the lease, and `wakes` stops an unaware release."""
    db.sql(
        "UPDATE flow_heads SET wakes = wakes + 1, due = CASE WHEN owner IS NOT NULL OR due < %s THEN due ELSE %s END "
        "WHERE execution_id = %s",
        *(due, due, execution_id),
    )
