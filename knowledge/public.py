"""The knowledge base, for other apps and packages. Every function blocks, so call it from a thread.

Each result has a `mark`. Whoever keeps something that was made from results keeps their marks with it, and shows it
only to a member for whom `may_read` holds.
"""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from knowledge import access, collections, triples
from knowledge import search as searching
from knowledge.index import hnsw
from knowledge.schemas import Fact, Found, Hit
from knowledge.selection import Selection
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.schemas import parse

__all__ = ["Fact", "Found", "Hit", "check", "facts", "may_read", "record", "search"]


def search(
    actor: Actor,
    query: str,
    limit: int = 10,
    *,
    collection: str | list[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> Found:
    """Return the passages that best fit a query, among those that this member may read.

    `collection` keeps it to one collection or several, and `metadata` to the documents that have those values.
    """
    selection = parse(Selection, {"collection": collection, "metadata": metadata})
    return searching.search(actor, query, limit, collections.require_known(actor, selection))


def facts(actor: Actor, query: str, limit: int = 10, *, collection: str | list[str] | None = None) -> list[Fact]:
    """Return the triples that a query is about, among those that this member may read."""
    selection = parse(Selection, {"collection": collection})
    return triples.about(actor, query, limit, collections.require_known(actor, selection))


def may_read(actor: Actor, marks: Iterable[str]) -> bool:
    """Return whether this member may read every one of the results that had these marks."""
    return not access.look_up(actor.tenant, marks)(actor)


def record(execution_id: UUID, marks: Iterable[str]) -> None:
    """Hide an execution's contents from members who may not read these marks. Call this before the step returns."""
    access.record(execution_id, marks)


def check() -> None:
    """Raise the database's error if the store cannot be searched. This is a readiness check, and loads no model."""
    for table in ("knowledge_passages", "knowledge_words", "spo_triples"):
        db.sql(f"SELECT 1 FROM {table} LIMIT 1")
    if hnsw.is_installed():
        db.sql("SELECT vector_dims('[1]'::halfvec), (SELECT 1 FROM knowledge_neighbours LIMIT 1)")
