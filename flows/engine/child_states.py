"""How a parent's unfinished children stand. A Map can have thousands that are paused, so none of those is loaded."""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from flows.models import Execution, Question
from flows.status import ENDED, ExecutionStatus
from qadra.core import columns, db
from qadra.llm.usage import USAGE_FIELDS

_READ: tuple[str, ...] = ("id", "status", "output", "error", "error_code", "failed_items", *USAGE_FIELDS)
_READ += ("seq", "started_at", "completed_at")
_UNREAD = tuple(field.name for field in Execution._meta.concrete_fields if field.name not in _READ)


@dataclass
class ChildStates:
    ended: dict[UUID, Execution] = field(default_factory=dict)
    paused: set[UUID] = field(default_factory=set)
    queued: set[UUID] = field(default_factory=set)
    """The children that a retry or a fork has made, and that stay pending until their parent has a place for them."""


def read(ids: Collection[UUID]) -> ChildStates:
    table, (among, listed) = columns.of(Execution, without=_UNREAD), db.among(ids)
    query = (
        f"SELECT (SELECT due FROM flow_heads WHERE execution_id = id), {table.names} FROM flow_executions "
        f"WHERE id {among} AND status <> 'paused'"
    )
    states = ChildStates(paused=set(ids))
    for row in db.sql(query, listed):
        child = table.instance(row, 1)
        states.paused.remove(child.id)
        if child.status in ENDED:
            states.ended[child.id] = child
        elif child.status == ExecutionStatus.PENDING and row[0] is None:
            states.queued.add(child.id)
    return states


def held_by_budget(parent: Execution) -> set[UUID]:
    """Return the executions of a family that wait for a budget, themselves or through a descendant."""
    waits = Question.objects.filter(root_id=parent.root_id, closed_at=None, kind="budget")
    return {UUID(held) for lineage in waits.values_list("lineage", flat=True) for held, _ in lineage}
