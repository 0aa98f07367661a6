"""Finding executions: by filters, and by words of their titles and input."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Annotated
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet
from pydantic import AfterValidator, Field

from flows.graph import search_text
from flows.models import Execution
from flows.services import access, visibility
from flows.status import ExecutionStatus
from qadra.core.actors import Actor
from qadra.core.schemas import RequestModel

MAX_BATCH = 2000
RECENT = 1000
"""On SQLite, a search checks this many of the newest executions that pass its filters one by one."""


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
    is_draft: bool | None = Field(None, description="Whether it runs a draft.")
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
    parts = _matching(actor, rows, filters, older_than)
    matches = chain.from_iterable(_visible(actor, part, by, batch=count) for part, by in parts)
    return Execution.objects.filter(pk__in=list(islice(matches, count)))


def _filtered(actor: Actor, filters: Filters) -> QuerySet[Execution]:
    lookups = {
        "flow": filters.flow,
        "status": filters.status,
        "is_draft": filters.is_draft,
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
) -> Iterator[tuple[QuerySet[Execution], str]]:
    """Yield the matches in one or two parts, the newer first, each with the column whose index should order it.

    Reading the search texts in order is quickest when few have the words, but a common word would then fetch every
    execution to find that few pass the filters. PostgreSQL chooses from its statistics. SQLite has none, so there the
    newest that pass are checked first, which answers both a common word and a narrow filter.
    """
    words = Q()
    for spellings in search_text.spellings(filters.search):
        words &= Q(*(("search_text__text__contains", word) for word in spellings), _connector=Q.OR)
    limits = [("gte", filters.since), ("lt", filters.before), ("lt", older_than)]
    if connection.vendor == "sqlite":
        recent = rows.filter(created_at__lt=older_than) if older_than else rows
        boundary = recent.order_by("-created_at").values_list("created_at", flat=True)[RECENT:].first()
        yield (recent.filter(created_at__gt=boundary) if boundary else recent).filter(words), "created_at"
        if boundary is None:
            return
        limits = [("gte", filters.since), ("lte", boundary)]
    in_time = Q(*((f"search_text__created_at__{lookup}", moment) for lookup, moment in limits if moment))
    yield rows.filter(words, in_time, search_text__tenant_id=actor.tenant.id), "search_text__created_at"


def _visible(actor: Actor, matches: QuerySet[Execution], by: str, *, batch: int) -> Iterator[UUID]:
    """Yield the ids of the matches whose contents the actor may see, reading larger batches while more are wanted."""
    matches = rest = matches.only("created_at", *visibility.EXECUTION_COLUMNS).order_by(f"-{by}")
    seen: set[UUID] = set()
    while rows := list(rest[:batch]):
        hidden = access.withheld(actor, rows)
        yield from (row.id for row in rows if row.root_id not in hidden and row.id not in seen)
        if len(rows) < batch:
            return
        seen.update(row.id for row in rows)
        # The next batch begins at the same moment, which further rows may share. So it is always the larger.
        rest = matches.filter(**{f"{by}__lte": rows[-1].created_at})
        batch = max(min(4 * batch, MAX_BATCH), batch + 1)
