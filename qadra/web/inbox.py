"""What waits for a member, gathered from every app that asks people for something."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Expression, Q, QuerySet
from django.utils import timezone
from django.utils.timesince import timesince, timeuntil

from qadra.core.actors import Actor

MAX_COUNT = 100

_MINUTE = timedelta(minutes=1)


@dataclass(frozen=True, kw_only=True)
class Item:
    """One card. Its template is included with `subject`, and holds a form that posts to a URL of its own app."""

    id: UUID
    created_at: datetime
    template: str
    subject: Any


@dataclass(frozen=True, kw_only=True)
class Row:
    """One line of a list. All of it is plain text."""

    id: UUID
    at: datetime
    title: str
    flow: str = ""
    execution_title: str = ""
    requester: str = ""


@dataclass(frozen=True, kw_only=True)
class WaitingRow(Row):
    expires_at: datetime | None = None
    progress: str = ""
    is_reviewable: bool = False
    """Whether it can be chosen, to be decided together with others."""
    has_live_card: bool = False
    """Whether `cards.of` has its card, which a page can then fetch when it is wanted."""

    @property
    def age(self) -> str:
        return f"{timesince(self.at, depth=1)} ago" if timezone.now() - self.at >= _MINUTE else "just now"

    @property
    def time_left(self) -> str:
        if self.expires_at and self.expires_at - timezone.now() >= _MINUTE:
            return timeuntil(self.expires_at, depth=1)
        return "under a minute"


@dataclass(frozen=True, kw_only=True)
class DecidedRow(Row):
    decision: str
    comment: str = ""
    outcome: str = ""
    tone: str = ""
    """The class of the outcome's badge."""
    account: str = ""
    """The outcome in a sentence or two."""


class Listing(ABC):
    """The rows of one table that a tab of the inbox lists. The database filters, counts and orders them."""

    @abstractmethod
    def rows(self, actor: Actor) -> QuerySet[Any]:
        """Return the member's rows, withheld or not, with the aliases `key` for the id and `at` for the time."""

    @abstractmethod
    def searched(self) -> Sequence[str | Expression]:
        """Return the columns of `rows`, or the expressions over them, in which a search looks."""

    @abstractmethod
    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterable[Row]:
        """Return the lines for these of the member's rows, in any order, with nothing that is withheld by now."""

    def guarded(self, actor: Actor) -> Q:
        """Return a filter that leaves out only rows which cannot be withheld. `withheld` is asked about the rest."""
        return Q(pk__in=[])

    def withheld(self, actor: Actor, ids: Collection[UUID]) -> set[UUID]:
        return set()


class Source(Listing):
    """One kind of thing that waits. Its `rows` also have `role`, `assignees` and `expires_at`."""

    kind: str
    label: str
    flow_column: str
    """The column of `rows` that has the name of the flow, which may be null."""

    @abstractmethod
    def items(self, actor: Actor, ids: Collection[UUID]) -> Iterable[Item]:
        """Yield the cards with these ids that a member can act on now.

        An id is the one in /inbox/ID/, which for anything that a flow waits for is its `wait_id`.
        """


_sources: list[Source] = []
_histories: list[Listing] = []


def add_source(source: Source) -> None:
    """Register a source of inbox items. Call this from an app's `ready`."""
    _sources.append(source)


def add_history(history: Listing) -> None:
    """Register a listing of what members have decided, whose lines are `DecidedRow`s. Call this from `ready`."""
    _histories.append(history)


def sources() -> Sequence[Source]:
    return _sources


def histories() -> Sequence[Listing]:
    return _histories


def items(actor: Actor, ids: Collection[UUID]) -> Iterator[Item]:
    return (item for source in _sources for item in source.items(actor, ids))


def count(actor: Actor) -> int:
    """Return how many items wait for this member, up to MAX_COUNT. Every page asks, so this reads as few as it can."""
    total = 0
    for source in _sources:
        rows = source.rows(actor).annotate(is_guarded=source.guarded(actor)).values_list("pk", "is_guarded")
        size, visible = 2 * MAX_COUNT, 0
        while total + visible < MAX_COUNT:
            read = list(rows[:size])
            visible = len(read)
            guarded = [id for id, is_guarded in read if is_guarded]
            if guarded and total + visible - len(guarded) < MAX_COUNT:
                visible -= len(source.withheld(actor, guarded))
            if len(read) < size:
                break
            size *= 4
        total += visible
    return min(total, MAX_COUNT)
