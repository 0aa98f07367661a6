"""The inbox's two tabs: filtering, searching, counting and paging the rows of several tables as one list."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import Any, Literal
from uuid import UUID

from django.db.models import Case, Count, F, Max, Min, Q, QuerySet, UUIDField, Value, When
from django.utils import timezone
from pydantic import Field

from flows.pages.word_search import having_words
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.schemas import RequestModel
from qadra.web import inbox
from qadra.web.inbox import Listing, Row

PAGE_SIZE = 25
MAX_PAGE_SIZE = 100
SOON = timedelta(hours=24)
FACETS = ("kind", "flow", "role")


class ListParams(RequestModel):
    search: str = Field("", max_length=200)
    order: Literal["newest", "oldest"] = "newest"
    page: int = Field(1, ge=1, le=100_000)
    size: int = Field(PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)


class WaitingParams(ListParams):
    kind: str = ""
    flow: str = ""
    role: str = ""
    assigned: bool = False
    expiring: bool = False

    @property
    def is_filtered(self) -> bool:
        return any((self.search, self.kind, self.flow, self.role, self.assigned, self.expiring))


@dataclass(frozen=True, kw_only=True)
class Page:
    rows: list[Row]
    total: int
    number: int
    size: int

    @property
    def first(self) -> int:
        return (self.number - 1) * self.size + 1

    @property
    def last(self) -> int:
        return min(self.number * self.size, self.total)

    @property
    def previous(self) -> int | None:
        """The page before or, since a list shrinks as it is worked through, the last that there is."""
        return min(self.number - 1, ceil(self.total / self.size)) or None

    @property
    def next(self) -> int | None:
        return self.number + 1 if self.last < self.total else None


def waiting(actor: Actor, params: WaitingParams) -> tuple[Page, dict[str, Counter[str]]]:
    """Return a page of what waits and, for each of FACETS, how many items each of its values would leave."""
    facets: dict[str, Counter[str]] = {name: Counter() for name in FACETS}
    matches: dict[Listing, QuerySet[Any]] = {}
    total = 0
    for source in inbox.sources():
        rows = source.rows(actor).filter(having_words(source.searched(), params.search), _narrowing(actor, params))
        counts, rows = _tally(actor, source, rows, source.flow_column, "role")
        for group, count in counts.items():
            values = dict(zip(FACETS, (source.kind, *group), strict=True))
            failed = {name for name in FACETS if getattr(params, name) not in ("", values[name])}
            for name in FACETS:
                if failed <= {name} and values[name]:
                    facets[name][values[name]] += count
            if not failed:
                total += count
                chosen = {source.flow_column: params.flow, "role": params.role}
                matches[source] = rows.filter(**{k: v for k, v in chosen.items() if v})
    return _page(actor, matches, total, params), facets


def decided(actor: Actor, params: ListParams) -> Page:
    """Return a page of what the member has decided. What is withheld from them now is listed bare, and never found."""
    matches: dict[Listing, QuerySet[Any]] = {}
    total = 0
    for history in inbox.histories():
        rows = history.rows(actor)
        if params.search:
            counts, rows = _tally(actor, history, rows.filter(having_words(history.searched(), params.search)))
            count = counts.total()
        else:
            count = rows.count()
        if count:
            matches[history], total = rows, total + count
    return _page(actor, matches, total, params)


def _narrowing(actor: Actor, params: WaitingParams) -> Q:
    assigned = db.lists("assignees", actor.recorded_name.lower()) if params.assigned else Q()
    return assigned & (Q(expires_at__lte=timezone.now() + SOON) if params.expiring else Q())


def _tally(
    actor: Actor, listing: Listing, rows: QuerySet[Any], *columns: str
) -> tuple[Counter[tuple[str, ...]], QuerySet[Any]]:
    """Count the rows that are not withheld by the values of some columns, and return those rows too.

    One statement does both, so no row is counted unchecked: each that may be withheld is a group of its own. It also
    finds the times between which they lie, so that a search with few matches does not read every row again.
    """
    own_group = Case(When(listing.guarded(actor), then="key"), output_field=UUIDField())
    groups = list(
        rows.order_by().values_list(own_group, *map(F, columns)).annotate(Min("at"), Max("at"), count=Count("*"))
    )
    guarded = [id for id, *_ in groups if id]
    hidden = listing.withheld(actor, guarded) if guarded else set()
    counts: Counter[tuple[str, ...]] = Counter()
    for id, *values, _, _, count in groups:
        if id not in hidden:
            counts[tuple(values)] += count
    if not counts:
        return counts, rows.none()
    times = min(first for *_, first, _, _ in groups), max(last for *_, last, _ in groups)
    return counts, rows.filter(at__range=times).exclude(key__in=hidden)


def _page(actor: Actor, matches: Mapping[Listing, QuerySet[Any]], total: int, params: ListParams) -> Page:
    keys = _keys(matches.values(), params)
    found: dict[UUID, Row] = {}
    for index, listing in enumerate(matches):
        if ids := [id for id, origin in keys if origin == index]:
            found |= {row.id: row for row in listing.present(actor, ids)}
    return Page(rows=[found[id] for id, _ in keys if id in found], total=total, number=params.page, size=params.size)


def _keys(tables: Collection[QuerySet[Any]], params: ListParams) -> Sequence[tuple[UUID, int]]:
    """Return the ids on one page of the tables' merged rows, each with the position of its table."""
    if not tables:
        return []
    first, *rest = (
        rows.order_by()
        .annotate(row_at=F("at"), row_key=F("key"), origin=Value(index))
        .values_list("row_at", "row_key", "origin")
        for index, rows in enumerate(tables)
    )
    merged = first.union(*rest, all=True) if rest else first
    ordered = merged.order_by("row_at" if params.order == "oldest" else "-row_at", "row_key")
    start = (params.page - 1) * params.size
    return [(key, origin) for _, key, origin in ordered[start : start + params.size]]
