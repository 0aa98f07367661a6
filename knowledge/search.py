"""Search by keywords and vectors together, among the passages that a member may read."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.db.models import QuerySet

from knowledge import access, metadata
from knowledge.index import hnsw
from knowledge.index.keywords import KeywordQuery
from knowledge.index.scope import Scope
from knowledge.models import Audience, Index, Passage
from knowledge.schemas import Found, Hit
from knowledge.selection import EVERYTHING, Selection
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import Invalid

if TYPE_CHECKING:
    from knowledge.index.embedding import Matrix

DEFAULT_LIMIT, MAX_LIMIT = 10, 100
MAX_QUERY_CHARACTERS = 4000
"""The rest of a longer query is ignored."""

CANDIDATES = 100
KEYWORD_SHARE = 0.3
"""The weight of keywords in a score. The rest is the cosine. It was chosen on SciFact's training split."""

MIN_SIMILARITY = 0.3
"""Under this cosine, a passage that shares no word with the query is noise. See "Nonsense" in docs/performance.md."""

REINDEX = "run `qadra knowledge reindex`"


def search(
    actor: Actor, query: str, limit: int = DEFAULT_LIMIT, selection: Selection = EVERYTHING, *, drop_noise: bool = False
) -> Found:
    """Return the best passages first. This blocks on the model, so call it from a thread, outside any transaction."""
    if not 1 <= limit <= MAX_LIMIT:
        raise Invalid(f"the limit must be from 1 to {MAX_LIMIT}")
    if not (query := query.strip()[:MAX_QUERY_CHARACTERS]):
        raise Invalid("the query is empty")
    scope = scope_of(actor, selection)
    if not (audiences := scope.audiences):
        return Found(results=[], mode="hybrid")
    if scope.only is not None and not scope.only.exists():
        return Found(results=[], mode="hybrid", warning="no document that you may read has this metadata")
    vector, warning = _embed_query(actor, query, audiences)
    keywords = KeywordQuery.build(query, scope)
    candidates = set(keywords.candidates(CANDIDATES))
    if vector is not None:
        candidates.update(nearest(scope, vector, CANDIDATES))
    scores = _scores(Passage.objects.filter(id__in=candidates, audience__in=audiences), keywords, vector, drop_noise)
    best = sorted(scores, key=lambda passage_id: (-scores[passage_id], passage_id))[:limit]
    passages = Passage.objects.select_related("document").in_bulk(best)
    hits = [_hit(passages[passage_id], scores[passage_id]) for passage_id in best if passage_id in passages]
    return Found(results=hits, mode="keyword" if vector is None else "hybrid", warning=warning)


def scope_of(actor: Actor, selection: Selection) -> Scope:
    audiences = [audience for audience in access.audiences_of(actor, selection) if audience.passages]
    if not selection.metadata:
        return Scope(audiences)
    wanted = metadata.matches(selection.metadata, column="document")
    return Scope(audiences, Passage.objects.filter(wanted, audience__in=audiences))


def nearest(scope: Scope, vector: "Matrix", limit: int) -> list[int]:
    from knowledge.index import scan

    return (hnsw if hnsw.serves(len(vector)) else scan).nearest(scope, vector, limit)


def _embed_query(actor: Actor, query: str, audiences: Sequence[Audience]) -> tuple["Matrix | None", str | None]:
    """Return the query's vector if one can be used, and a warning if the search will be incomplete."""
    from knowledge.index import embedding

    model, prefix = embedding.model_name(), "only keywords were searched"
    if model == embedding.OFF:
        return None, None
    if not any(audience.vectors for audience in audiences):
        return None, f"{prefix}: the documents were added while the embedding model was unavailable; {REINDEX}"
    index = Index.objects.get(tenant=actor.tenant)
    if index.model != model:
        return None, f"{prefix}: the index was made with {index.model}, and the model is now {model}; {REINDEX}"
    db.release()
    try:
        [vector] = embedding.embed([query], is_query=True)
    except embedding.EmbeddingsUnavailable as error:
        return None, f"{prefix}: {error.message}"
    if len(vector) != index.dimensions:
        return None, f"{prefix}: {model} now gives {len(vector)} dimensions, not {index.dimensions}; {REINDEX} --all"
    missing = sum(audience.passages - audience.vectors for audience in audiences)
    return vector, f"{missing:,} passages have no vector, so only keywords find them; {REINDEX}" if missing else None


def _scores(
    passages: QuerySet[Passage], keywords: KeywordQuery, vector: "Matrix | None", drop_noise: bool
) -> dict[int, float]:
    """Return each candidate's score, from both keywords and vectors, whichever of the two found it."""
    import numpy as np

    rows = list(passages.values_list("id", "terms", "vector__value"))
    by_words = [keywords.score(terms) for _, terms, _ in rows]
    top = max(by_words, default=0) or 1
    scores = {}
    for (passage_id, _, value), words in zip(rows, by_words, strict=True):
        scores[passage_id] = words / top
        if vector is not None and value is not None and len(value) == vector.nbytes:
            cosine = max(float(np.frombuffer(value, np.float32) @ vector), 0)
            scores[passage_id] = KEYWORD_SHARE * words / top + (1 - KEYWORD_SHARE) * cosine
            if drop_noise and not words and cosine < MIN_SIMILARITY:
                del scores[passage_id]
    return scores


def _hit(passage: Passage, score: float) -> Hit:
    document = passage.document
    hit = Hit(
        document_id=document.id,
        source=document.source,
        title=document.title or document.source,
        page=passage.page,
        text=passage.text,
        score=round(score, 4),
        collection=document.collection,
        metadata=document.metadata,
    )
    hit._mark = access.provenance_mark(passage.audience_id, document.id)
    return hit
