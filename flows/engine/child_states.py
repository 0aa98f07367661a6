"""How a parent's unfinished children stand. A Map can have thousands that are paused, so none of those is loaded."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from django.db import connection
from django.db.models import F
from django.db.models.expressions import RawSQL

from flows.models import Execution, Question
from flows.status import ENDED, ExecutionStatus
from qadra.llm.usage import USAGE_FIELDS


@dataclass
class ChildStates:
    ended: dict[UUID, Execution] = field(default_factory=dict)
    paused: set[UUID] = field(default_factory=set)
    queued: set[UUID] = field(default_factory=set)
    """The children that a retry or a fork has made, and that stay pending until their parent has a place for them."""


def read(ids: Collection[UUID]) -> ChildStates:
    # The ids go as one parameter, since the ORM is slow to prepare thousands.
    if connection.vendor == "sqlite":
        listed = RawSQL("SELECT value FROM json_each(%s)", [json.dumps([each.hex for each in ids])])
    else:
        listed = RawSQL("SELECT unnest(%s::uuid[])", [list(ids)])
    others = Execution.objects.filter(pk__in=listed).exclude(status=ExecutionStatus.PAUSED)
    states = ChildStates(paused=set(ids))
    for child in others.only("status", "output", "error", "error_code", "failed_items", *USAGE_FIELDS).annotate(
        due=F("head__due")
    ):
        states.paused.remove(child.id)
        if child.status in ENDED:
            states.ended[child.id] = child
        elif child.status == ExecutionStatus.PENDING and child.due is None:
            states.queued.add(child.id)
    return states


def held_by_budget(parent: Execution) -> set[UUID]:
    """Return the executions of a family that wait for a budget, themselves or through a descendant."""
    waits = Question.objects.filter(root_id=parent.root_id, closed_at=None, kind="budget")
    return {UUID(held) for lineage in waits.values_list("lineage", flat=True) for held, _ in lineage}
