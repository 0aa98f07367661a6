"""Listing the items that failed in an execution's Maps, and in those of its children."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from uuid import UUID

from pydantic import Field

from flows.engine import failed_items
from flows.models import Execution
from flows.services import access
from qadra.core.actors import Actor
from qadra.core.schemas import ResponseModel


class ItemPlace(ResponseModel):
    node_id: str
    index: int


class FailedItem(ResponseModel):
    execution_id: UUID = Field(description="The execution whose Map it belongs to, which may be a child.")
    within: list[ItemPlace] = Field(description="The children that lead down to that execution, outermost first.")
    node_id: str
    visit: int
    index: int = Field(description="Its place in the Map's items, from 0.")
    item: Any = Field(description="Null if it is withheld.")
    error: str | None = Field(description="Null if it is withheld.")
    child_id: UUID | None = Field(description="Null if its child could not start.")

    @property
    def name(self) -> str:
        """Where the item is, such as `each[2] / lines[0]`."""
        outer = "".join(f"{place.node_id}[{place.index}] / " for place in self.within)
        return f"{outer}{self.node_id}[{self.index}]"


def count_in_words(count: int) -> str:
    return "1 item failed" if count == 1 else f"{count:,} items failed"


def list_failed(actor: Actor, execution: Execution, *, offset: int = 0, limit: int) -> list[FailedItem]:
    """Return some of an execution's failed items, in the order of their steps and then of their indexes."""
    found = list(islice(_failed(execution.id, [], offset), limit)) if execution.failed_items else []
    if found and access.withheld(actor, [execution]):
        return [each.model_copy(update={"item": None, "error": None}) for each in found]
    return found


def _failed(execution_id: UUID, within: list[ItemPlace], skip: int) -> Iterator[FailedItem]:
    """Yield the failed items after the first `skip`. A child's journal is read only if one of its own is wanted."""
    runs = failed_items.read(execution_id)
    counts = failed_items.counts_below(runs)
    for run in runs:
        if (failures := run.failures(counts)) <= skip:
            skip -= failures
            continue
        place = ItemPlace(node_id=run.wait.node_id, index=run.index)
        if run.cause:
            about = {"visit": run.wait.visit, "item": run.wait.items[run.index], "error": run.cause}
            yield FailedItem(execution_id=execution_id, within=within, child_id=run.child_id, **dict(place), **about)
        elif run.child_id:
            yield from _failed(run.child_id, [*within, place], skip)
        skip = 0
