"""How a parent's unfinished children stand. A Map can have thousands that are paused, so none of those is loaded."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from uuid import UUID

from django.db import connection

from flows.models import Execution, Question
from flows.status import ENDED, ExecutionStatus
from qadra.core import db

_NOT_PAUSED = (
    "SELECT id, status, due FROM flow_executions LEFT JOIN flow_heads ON execution_id = id "
    "WHERE status <> 'paused' AND id IN (SELECT {})"
)


@dataclass
class ChildStates:
    ended: set[UUID] = field(default_factory=set)
    paused: set[UUID] = field(default_factory=set)
    queued: set[UUID] = field(default_factory=set)
    """The children that a retry or a fork has made, and that stay pending until their parent has a place for them."""


Reader = Callable[[Collection[UUID]], ChildStates]


def read(ids: Collection[UUID]) -> ChildStates:
    if connection.vendor == "sqlite":
        rows = db.sql(_NOT_PAUSED.format("value FROM json_each(%s)"), json.dumps([each.hex for each in ids]))
    else:
        rows = db.sql(_NOT_PAUSED.format("unnest(%s::uuid[])"), list(ids))
    states = ChildStates(paused=set(ids))
    for stored_id, status, due in rows:
        states.paused.remove(child_id := UUID(stored_id) if isinstance(stored_id, str) else stored_id)
        if status in ENDED:
            states.ended.add(child_id)
        elif status == ExecutionStatus.PENDING and due is None:
            states.queued.add(child_id)
    return states


def held_by_budget(parent: Execution) -> set[UUID]:
    """Return the executions of a family that wait for a budget, themselves or through a descendant."""
    waits = Question.objects.filter(root_id=parent.root_id, closed_at=None, kind="budget")
    return {UUID(held) for lineage in waits.values_list("lineage", flat=True) for held, _ in lineage}
