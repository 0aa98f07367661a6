"""What waits for a member, gathered from every app that asks people for something."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID

from qadra.core.actors import Actor

MAX_COUNT = 100


@dataclass(frozen=True, kw_only=True)
class Item:
    """One card. Its template is included with `subject`, and holds a form that posts to a URL of its own app."""

    id: UUID
    created_at: datetime
    template: str
    subject: Any


ItemSource = Callable[[Actor, Collection[UUID] | None], Iterable[Item]]
"""A function that returns what a member can act on now, newest first, or only the items with the given ids.

An id is the one in /inbox/ID/, which for anything that a flow waits for is its `wait_id`. Every page counts the
first items, so yield them lazily.
"""

_sources: list[ItemSource] = []


def add_source(source: ItemSource) -> None:
    """Register a source of inbox items. Call this from an app's `ready`."""
    _sources.append(source)


def items(actor: Actor, only: Collection[UUID] | None = None) -> Iterator[Item]:
    found = (source(actor, only) for source in _sources)
    return iter(heapq.merge(*found, key=lambda item: item.created_at, reverse=True))


def count(actor: Actor) -> int:
    """Return how many items wait for this member, up to MAX_COUNT."""
    return sum(1 for _ in islice(items(actor), MAX_COUNT))
