"""Finding executions: by filters, and by words of their titles and input."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import AfterValidator, Field

from flows.graph import search_text
from flows.models import Execution
from flows.services import access, visibility
from flows.status import ExecutionStatus
from qadra.core.actors import Actor
from qadra.core.schemas import RequestModel

MAX_BATCH = 2000


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("must be within the years 1 to 9999") from None


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class Filters(RequestModel):
    search: str = Field("", max_length=200, description="Words that must all be in the title or the input's values.")
    flow: UUID | None = None
    status: ExecutionStatus | None = None
    trigger: str = Field("", max_length=100, description="The id or the name of the trigger that started it.")
    since: Moment | None = Field(None, description="Those created at this time or later. Without an offset, it is UTC.")
    before: Moment | None = Field(None, description="Those created before this time. A date alone means its 00:00.")
    has_failed_items: bool | None = Field(None, description="Whether a Map went on past items that failed.")
    parent: UUID | None = Field(None, description="The children of this execution.")
    children: bool = Field(True, description="False leaves out child executions.")
    agent_runs: bool = Field(False, description="True includes those of agents that were asked outside any flow.")


def find(actor: Actor, filters: Filters, *, count: int, older_than: datetime | None = None) -> QuerySet[Execution]:
    """Return the executions that the actor may list and that match, for the caller to take one page of.

    A search stops at the newest `count` matches that are `older_than` a time. It has left out what is withheld by
    then, so neither the page's length nor its link to the next says that something withheld matched.
    """
    rows = _filtered(actor, filters)
    if not search_text.spellings(filters.search):
        return rows
    matches = _visible(actor, _matching(actor, rows, filters, older_than), batch=count)
    return Execution.objects.filter(pk__in=list(islice(matches, count)))


def _filtered(actor: Actor, filters: Filters) -> QuerySet[Execution]:
    lookups = {
        "flow": filters.flow,
        "status": filters.status,
        "parent": filters.parent,
        "created_at__gte": filters.since,
        "created_at__lt": filters.before,
    }
    rows = access.listed(actor, agent_runs=filters.agent_runs)
    rows = rows.filter(**{lookup: value for lookup, value in lookups.items() if value is not None})
    if filters.trigger:
        rows = rows.filter(_started_by(filters.trigger))
    if filters.has_failed_items is not None:
        rows = rows.filter(Q(failed_items__gt=0) if filters.has_failed_items else Q(failed_items=0))
    return rows if filters.children else rows.filter(parent=None)


def _started_by(trigger: str) -> Q:
    try:
        return Q(trigger_id=UUID(trigger))
    except ValueError:
        return Q(trigger_id__isnull=False, trigger_name=trigger)


def _matching(
    actor: Actor, rows: QuerySet[Execution], filters: Filters, older_than: datetime | None
) -> QuerySet[Execution]:
    rows = rows.filter(search_text__tenant_id=actor.tenant.id)
    for spellings in search_text.spellings(filters.search):
        rows = rows.filter(Q(*(("search_text__text__contains", word) for word in spellings), _connector=Q.OR))
    for lookup, moment in (("gte", filters.since), ("lt", filters.before), ("lt", older_than)):
        if moment:
            rows = rows.filter(**{f"search_text__created_at__{lookup}": moment})
    return rows.order_by("-search_text__created_at")


def _visible(actor: Actor, matches: QuerySet[Execution], *, batch: int) -> Iterator[UUID]:
    """Yield the ids of the matches whose contents the actor may see, reading larger batches while more are wanted."""
    matches = rest = matches.only("created_at", *visibility.EXECUTION_COLUMNS)
    seen: set[UUID] = set()
    while True:
        rows = list(rest[:batch])
        hidden = access.withheld(actor, rows)
        yield from (row.id for row in rows if row.root_id not in hidden and row.id not in seen)
        if len(rows) < batch:
            return
        seen.update(row.id for row in rows)
        # The next batch begins at the same moment, which further rows may share. So it is always the larger.
        rest = matches.filter(search_text__created_at__lte=rows[-1].created_at)
        batch = max(min(4 * batch, MAX_BATCH), batch + 1)
