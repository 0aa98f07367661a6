"""A card is one question or approval as one member sees it. The inbox, the chat and the canvas all show it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from qadra.core.actors import Actor


@dataclass(frozen=True)
class Receipt:
    """What a card says to the member who has just sent its form."""

    level: Literal["success", "info", "warning"]
    text: str
    unsent: Sequence[tuple[str, str]] = ()
    """The label and the text of each thing that they typed in vain."""


class Card(ABC):
    template: ClassVar[str]
    """It is included with the card as `subject`."""
    receipt: Receipt | None = None

    @property
    @abstractmethod
    def id(self) -> UUID: ...

    @property
    @abstractmethod
    def created_at(self) -> datetime: ...

    @property
    @abstractmethod
    def is_open(self) -> bool: ...

    @property
    @abstractmethod
    def was_asked(self) -> bool:
        """Whether it was put to this member, who then has it at /inbox/ID/ even after it has closed."""

    @abstractmethod
    def state(self) -> object:
        """Return what can change in it while a page shows it."""

    @property
    def version(self) -> str:
        return hashlib.sha256(repr((self.id, self.state())).encode()).hexdigest()[:12]


CardSource = Callable[[Actor, Collection[UUID]], Iterable[Card]]
"""A function that returns the cards with these ids that a member may see, whether or not they can act on them."""

_sources: list[CardSource] = []


def add_source(source: CardSource, *, is_fallback: bool = False) -> None:
    """Register a source of cards. A fallback is asked only for the ids that no other source has."""
    _sources.insert(len(_sources) if is_fallback else 0, source)


def of(actor: Actor, ids: Collection[UUID]) -> dict[UUID, Card]:
    found: dict[UUID, Card] = {}
    for source in _sources:
        if missing := set(ids) - found.keys():
            found |= {card.id: card for card in source(actor, missing)}
    return found


def wants_fragment(request: HttpRequest) -> bool:
    """Return whether cards.js sent the request, and so wants the card alone in reply."""
    return request.headers.get("Qadra-Fragment") == "card"


def fragment(
    request: HttpRequest, cards: Iterable[Card], *, gone: Iterable[UUID] = (), status: int = 200
) -> HttpResponse:
    response = render(request, "cards/fragment.html", {"cards": cards, "gone": gone}, status=status)
    response.headers["Qadra-User"] = str(request.user.pk)
    add_never_cache_headers(response)
    return response


def show(request: HttpRequest, card: Card, *, status: int = 200) -> HttpResponse:
    """Reply with a card: alone to its script, and otherwise on its own page."""
    if wants_fragment(request):
        return fragment(request, [card], status=status)
    return render(request, "inbox/one.html", {"template": card.template, "subject": card}, status=status)
