"""Giving passages their vectors: as they are added, or later, by `qadra knowledge reindex`."""

from collections.abc import Callable, Sequence

from django.conf import settings

from knowledge.index import hnsw, store
from knowledge.models import Audience, Document, Index, Passage, Vector
from knowledge.search import REINDEX
from qadra.core import db
from qadra.core.errors import Conflict, Invalid
from qadra.core.models import Tenant

BATCH = 32
_KEYWORDS_ONLY = "only keywords will find it"
_OTHER_MODEL = "the index was made with another embedding model"


def try_embed(
    tenant: Tenant, titled: Sequence[tuple[str, Passage]], progress: Callable[[float], None]
) -> tuple[list[bytes], str | None]:
    """Return these passages' vectors. If embedding fails, return those made so far, and a warning."""
    from knowledge.index import embedding

    if embedding.model_name() == embedding.OFF:
        return [], None
    if _has_another_model(tenant):
        return [], _keywords_only(_OTHER_MODEL)
    db.release()
    values: list[bytes] = []
    for start in range(0, len(titled), BATCH):
        progress(start / len(titled))
        try:
            values += _embed(titled[start : start + BATCH])
        except embedding.EmbeddingsUnavailable as error:
            return values, _keywords_only(error.message)
    return values, None


def save(index: Index, values: Sequence[tuple[Passage, bytes]]) -> str | None:
    """Store vectors, with the tenant's lock held. Return a warning if the index is another model's."""
    return None if store.add_vectors(index, settings.QADRA_EMBEDDING_MODEL, values) else _keywords_only(_OTHER_MODEL)


def reindex(tenant: Tenant, *, everything: bool, progress: Callable[[float], None]) -> int:
    """Embed the passages that lack a vector from the configured model. If interrupted, it resumes on the next run."""
    from knowledge.index import embedding

    if embedding.model_name() == embedding.OFF:
        raise Invalid("QADRA_EMBEDDING_MODEL is off, so there is nothing to embed with")
    dimensions = len(embedding.embed(["No vector is dropped until the model is seen to work."])[0])
    _adopt_pgvector()
    with store.locked(tenant) as index:
        if everything or (index.model, index.dimensions) != (embedding.model_name(), dimensions):
            store.remove_vectors(Vector.objects.filter(audience__in=Audience.objects.filter(tenant=tenant)))
    missing = Passage.objects.filter(audience__tenant=tenant, vector__isnull=True).order_by("id")
    total, done, after = missing.count(), 0, 0
    while batch := list(missing.filter(id__gt=after).select_related("document")[:BATCH]):
        values = _embed([(passage.document.title, passage) for passage in batch])
        with store.locked(tenant) as index:
            still_missing = set(missing.filter(id__in=[passage.id for passage in batch]).values_list("id", flat=True))
            wanted = [pair for pair in zip(batch, values, strict=True) if pair[0].id in still_missing]
            if wanted and save(index, wanted):
                raise Conflict("another process adds vectors from another model; give all one QADRA_EMBEDDING_MODEL")
        done, after = done + len(batch), batch[-1].id
        progress(done / max(total, done))
    with db.writing():
        Document.objects.filter(tenant=tenant, message__startswith=_KEYWORDS_ONLY).update(message="")
    return done


def _adopt_pgvector() -> None:
    """Copy every tenant's vectors into pgvector, if the extension was installed after the tables were made."""
    with db.writing():
        if hnsw.install():
            indexes = Index.objects.filter(dimensions__range=(1, hnsw.MAX_DIMENSIONS))
            for index in indexes:
                rows, after = Vector.objects.filter(audience__tenant=index.tenant_id).order_by("id"), 0
                while batch := list(rows.filter(id__gt=after)[: store.BATCH]):
                    hnsw.add(batch)
                    after = batch[-1].id
            for dimensions in indexes.values_list("dimensions", flat=True):
                hnsw.build_graph(dimensions)


def _embed(titled: Sequence[tuple[str, Passage]]) -> list[bytes]:
    from knowledge.index import embedding

    texts = [f"{title}\n{passage.text}" if title else passage.text for title, passage in titled]
    return [row.tobytes() for row in embedding.embed(texts)]


def _has_another_model(tenant: Tenant) -> bool:
    others = Index.objects.filter(tenant=tenant).exclude(model=settings.QADRA_EMBEDDING_MODEL)
    return others.exists() and Audience.objects.filter(tenant=tenant, vectors__gt=0).exists()


def _keywords_only(cause: str) -> str:
    return f"{_KEYWORDS_ONLY}: {cause}; {REINDEX}"
