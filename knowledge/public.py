"""The knowledge base, for other apps and packages. Every function blocks, so call it from a thread.

Each result has a `mark`. Whoever keeps something that was made from results keeps their marks with it, and shows it
only to a member for whom `may_read` holds.
"""

from collections.abc import Iterable
from uuid import UUID

from django.db import connection

from knowledge import access, triples
from knowledge import search as searching
from knowledge.index import hnsw
from knowledge.schemas import Fact, Found, Hit
from qadra.core.actors import Actor

__all__ = ["Fact", "Found", "Hit", "check", "facts", "may_read", "record", "search"]


def search(actor: Actor, query: str, limit: int = 10) -> Found:
    """The passages that best fit a query, among those that this member may read."""
    return searching.search(actor, query, limit)


def facts(actor: Actor, query: str, limit: int = 10) -> list[Fact]:
    """The triples that a query is about, among those that this member may read."""
    return triples.about(actor, query, limit)


def may_read(actor: Actor, marks: Iterable[str]) -> bool:
    """Whether this member may read every one of the results that had these marks."""
    return not access.unreadable(actor, marks)


def record(execution_id: UUID, marks: Iterable[str]) -> None:
    """Withhold an execution's contents from whoever may not read these. Call it before the step returns."""
    access.record(execution_id, marks)


def check() -> None:
    """For a readiness check: raises the database's error if the store cannot be searched. It loads no model."""
    with connection.cursor() as cursor:
        for table in ("knowledge_passages", "knowledge_words", "spo_triples"):
            cursor.execute(f"SELECT 1 FROM {table} LIMIT 1")
        if hnsw.is_installed():
            cursor.execute("SELECT vector_dims('[1]'::halfvec), (SELECT 1 FROM knowledge_neighbours LIMIT 1)")
