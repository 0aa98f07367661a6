"""Reading a document from its passages, at the place that a hit or a citation names."""

import zlib
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import urlencode
from uuid import UUID

from django.urls import reverse

from knowledge import access
from knowledge.index.chunking import OVERLAP_CHARACTERS
from knowledge.models import Document, Passage
from qadra.core.actors import Actor

PASSAGES_AT_ONCE = 40
MIN_OVERLAP_CHARACTERS = 12
"""A shorter text that ends one passage and starts the next is taken for chance."""


@dataclass(kw_only=True)
class Stretch:
    """A passage's text, without what its neighbours repeat."""

    page: int | None
    text: str
    is_cited: bool


@dataclass(frozen=True, kw_only=True)
class Part:
    """As much of a document as one page shows."""

    number: int
    count: int
    stretches: list[Stretch]


def link(document_id: UUID | str, text: str, page: int | str | None = None, query: str = "") -> str:
    """Return the address that opens a document at the passage with this text."""
    place = {"passage": _checksum(text), "page": page, "q": query}
    given = urlencode({name: value for name, value in place.items() if value})
    return f"{reverse('knowledge-document', args=[document_id])}?{given}#cited"


def part_of(actor: Actor, document: Document, *, number: int | None, passage: int | None, page: int | None) -> Part:
    """Return the part with this number, or else the one that has this passage, or else this page, or the first."""
    rows = Passage.objects.filter(document=document, audience__in=access.audiences_of(actor)).order_by("id")
    places = list(rows.values_list("id", "page"))
    ids, on_page = [pk for pk, _ in places], [pk for pk, at in places if page and at == page]
    cited = None
    if passage:
        texts = rows.values_list("id", "text").iterator()
        same = [pk for pk, text in texts if _checksum(text) == passage]
        cited = next((pk for pk in same if pk in on_page), same[0] if same else None)
    count = max(-(-len(ids) // PASSAGES_AT_ONCE), 1)
    if number is None:
        opened = cited or next(iter(on_page), None)
        number = ids.index(opened) // PASSAGES_AT_ONCE + 1 if opened in ids else 1
    number = min(max(number, 1), count)
    shown = rows.filter(id__in=ids[(number - 1) * PASSAGES_AT_ONCE : number * PASSAGES_AT_ONCE])
    stretches = [Stretch(page=row.page, text=row.text, is_cited=row.id == cited) for row in shown]
    for before, after in pairwise(stretches):
        _drop_overlap(before, after)
    return Part(number=number, count=count, stretches=stretches)


def _checksum(text: str) -> int:
    """Name a passage by its text, which old citations have too, and which outlasts a change of readers or collection.

    The canvas computes the same, in `citations.ts`.
    """
    return zlib.adler32(text.encode(errors="replace"))


def _drop_overlap(before: Stretch, after: Stretch) -> None:
    sizes = range(OVERLAP_CHARACTERS, MIN_OVERLAP_CHARACTERS - 1, -1) if before.page == after.page else ()
    if repeated := next((after.text[:size] for size in sizes if before.text.endswith(after.text[:size])), None):
        if after.is_cited:
            before.text = before.text.removesuffix(repeated).rstrip()
        else:
            after.text = after.text.removeprefix(repeated).lstrip()
