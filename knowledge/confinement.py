"""Keeping a flow that a confined agent starts, and its children, to that agent's part of the knowledge base."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from flows.models import Execution
from knowledge.models import Confinement
from knowledge.selection import EVERYTHING, Selection


def impose(execution_id: UUID, selection: Selection) -> None:
    """Confine an execution and its descendants. Call this in the transaction that makes it."""
    if not selection.is_everything:
        Confinement.objects.get_or_create(execution_id=execution_id, defaults={"selection": selection.model_dump()})


def of(execution_id: UUID) -> Selection:
    """Return the part of the knowledge base that an execution may use."""
    execution = Execution.objects.only("lineage").filter(pk=execution_id).first()
    rows = Confinement.objects.filter(execution__in=[execution_id, *(execution.ancestor_ids if execution else ())])
    limit = EVERYTHING
    for stored in rows.values_list("selection", flat=True):
        limit = Selection.model_construct(**stored).within(limit)
    return limit


def copy_to_replay(
    origin: Execution, execution: Execution, copies: Mapping[UUID, UUID] | None = None, **_: Any
) -> None:
    """Confine a retry or a fork, and the children that it takes over, as their origins were."""
    impose(execution.id, of(origin.id))
    for row in Confinement.objects.filter(execution__root_id=origin.root_id):
        if copies and row.execution_id in copies:
            impose(copies[row.execution_id], Selection.model_construct(**row.selection))
