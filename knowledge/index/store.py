"""Writing passages and their vectors, with the totals that ranking needs. Every function runs within `locked`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django.db import connection
from django.db.models import Count, F, QuerySet

from knowledge.index import hnsw, keywords
from knowledge.models import Audience, Document, Index, Passage, Vector
from qadra.core import db
from qadra.core.models import Tenant

BATCH = 500
SHORT_BATCH = 100
"""The passages of one transaction, while a long document is stored or deleted on SQLite."""


@contextmanager
def locked(tenant: Tenant, *, is_batch: bool = False) -> Iterator[Index]:
    """Open a transaction in which nobody else can change this tenant's documents."""
    with db.writing(is_batch=is_batch):
        yield Index.objects.select_for_update().get_or_create(tenant=tenant)[0]


def is_long(passages: int) -> bool:
    """Return whether writing this many passages at once would hold up other tenants, as SQLite's one lock does."""
    return connection.vendor == "sqlite" and passages > BATCH


def add(passages: Sequence[Passage]) -> None:
    for start in range(0, len(passages), BATCH):
        batch = Passage.objects.bulk_create(passages[start : start + BATCH])
        keywords.add(batch)
        _count(batch, 1)


def add_vectors(index: Index, model: str, values: Sequence[tuple[Passage, bytes]]) -> bool:
    """Store vectors. Return False, and store nothing, if the index holds another model's vectors."""
    dimensions = len(values[0][1]) // 4
    if (index.model, index.dimensions) != (model, dimensions):
        if Audience.objects.filter(tenant=index.tenant_id, vectors__gt=0).exists():
            return False
        index.model, index.dimensions = model, dimensions
        index.save()
    vectors = [Vector(passage=passage, audience_id=passage.audience_id, value=value) for passage, value in values]
    Vector.objects.bulk_create(vectors, batch_size=BATCH)
    if hnsw.serves(dimensions):
        hnsw.build_graph(dimensions)
        for start in range(0, len(vectors), BATCH):
            hnsw.add(vectors[start : start + BATCH])
    for audience_id, count in Counter(vector.audience_id for vector in vectors).items():
        _update_totals(audience_id, vectors=count)
    return True


def remove(passages: QuerySet[Passage]) -> None:
    for batch in _batches(passages.only("audience", "terms")):
        _remove(batch)


def remove_batch(document_ids: Iterable[UUID]) -> bool:
    """Remove some of these documents' passages, and return whether there were any.

    The documents lose their digests, so that one which is left incomplete is indexed again if it is added again.
    """
    batch = list(Passage.objects.filter(document__in=document_ids).only("document", "audience", "terms")[:SHORT_BATCH])
    Document.objects.filter(pk__in={passage.document_id for passage in batch} or document_ids).update(digest="")
    _remove(batch)
    return bool(batch)


def remove_vectors(vectors: QuerySet[Vector]) -> None:
    for audience_id, count in list(vectors.values_list("audience").annotate(count=Count("id"))):
        _update_totals(audience_id, vectors=-count)
    vectors.delete()


def move(index: Index, passages: QuerySet[Passage], audience: Audience) -> None:
    """Move passages to another audience. Their vectors are kept."""
    for batch in _batches(passages.exclude(audience=audience)):
        values = dict(Vector.objects.filter(passage__in=batch).values_list("passage", "value"))
        moved = [
            Passage(document_id=p.document_id, audience=audience, page=p.page, terms=p.terms, text=p.text)
            for p in batch
        ]
        kept = [(new, bytes(values[old.id])) for old, new in zip(batch, moved, strict=True) if old.id in values]
        _remove(batch)
        add(moved)
        if kept:
            add_vectors(index, index.model, kept)


def _batches(passages: QuerySet[Passage]) -> Iterator[list[Passage]]:
    ids = list(passages.order_by("id").values_list("id", flat=True))
    for start in range(0, len(ids), BATCH):
        yield list(passages.filter(id__in=ids[start : start + BATCH]).order_by("id"))


def _remove(batch: list[Passage]) -> None:
    remove_vectors(Vector.objects.filter(passage__in=batch))
    _count(batch, -1)
    Passage.objects.filter(id__in=[passage.id for passage in batch]).only("id").delete()


def _count(passages: Sequence[Passage], sign: int) -> None:
    grouped = defaultdict(list)
    for passage in passages:
        grouped[passage.audience_id].append(passage.terms.split())
    for audience_id, term_lists in grouped.items():
        passage_counts = Counter(term for terms in term_lists for term in set(terms))
        keywords.count(audience_id, {term: sign * count for term, count in passage_counts.items()})
        _update_totals(audience_id, passages=sign * len(term_lists), length=sign * sum(map(len, term_lists)))


def _update_totals(audience_id: int, **changes: int) -> None:
    totals = {name: F(name) + change for name, change in changes.items()}
    Audience.objects.filter(pk=audience_id).update(**totals, revision=F("revision") + 1)
