"""Reading a flow's `sources` output, whichever node it came from, as sources to show under a reply."""

from dataclasses import dataclass
from typing import Any

from flows.graph.templates import as_text

MAX_SOURCES = 50
MAX_TITLE_CHARACTERS = 200


@dataclass(frozen=True, kw_only=True)
class FlowSource:
    number: int
    title: str
    source: str
    page: str
    text: str
    url: str | None
    document_id: str


def of(value: Any) -> list[FlowSource]:
    """Return the sources in a list, or in the whole result of a KnowledgeLookup. Any other value has none."""
    if isinstance(value, dict) and value.keys() == {"chunks", "triples"}:
        value = [item for name in ("chunks", "triples") if isinstance(value[name], list) for item in value[name]]
    items = value[:MAX_SOURCES] if isinstance(value, list) else []
    return [_source(item, place) for place, item in enumerate(items, 1)]


def _source(item: Any, place: int) -> FlowSource:
    given = item if isinstance(item, dict) else {"text": item, "url": item}

    def first(*names: str) -> str:
        return next(filter(None, (as_text(given.get(name)) for name in names)), "")

    fact = " ".join(filter(None, map(first, ("subject", "predicate", "object"))))
    text, url = first("text") or fact, first("url")
    title = first("title", "subject", "source", "url") or text or as_text(item)
    return FlowSource(
        number=number if type(number := given.get("number")) is int else place,
        title=title[:MAX_TITLE_CHARACTERS],
        source=first("source"),
        page=first("page"),
        text=text,
        url=url if url.startswith(("https://", "http://")) else None,
        document_id=first("document_id"),
    )
