"""Nearest-neighbour search by exact scan. Each audience's vectors stay in memory, and a change loads only new ones."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knowledge.index.embedding import Matrix
from knowledge.index.scope import Scope
from knowledge.models import Audience, Vector

MAX_BYTES = 1 << 30
"""Past this, the audiences that were searched longest ago are dropped from memory."""


@dataclass(frozen=True)
class _CachedVectors:
    revision: int
    vector_ids: NDArray[np.int64]
    passage_ids: NDArray[np.int64]
    matrix: Matrix


_cache: dict[tuple[object, int, int], _CachedVectors] = {}
_lock = threading.Lock()


def nearest(scope: Scope, query: Matrix, limit: int) -> list[int]:
    parts = [_current(audience, len(query)) for audience in scope.audiences]
    # Not `@`: BLAS would start spinning threads for work that memory's speed bounds.
    closeness = np.concatenate([np.einsum("ij,j->i", part.matrix, query) for part in parts])
    passage_ids = np.concatenate([part.passage_ids for part in parts])
    if scope.only is not None:
        kept = np.isin(passage_ids, np.fromiter(scope.only.values_list("id", flat=True).iterator(), np.int64))
        closeness, passage_ids = closeness[kept], passage_ids[kept]
    best = np.argpartition(-closeness, limit)[:limit] if len(closeness) > limit else slice(None)
    return passage_ids[best].tolist()


def _current(audience: Audience, dimensions: int) -> _CachedVectors:
    key = audience.tenant_id, audience.id, dimensions
    with _lock:
        cached = _cache.pop(key, None)
        if cached is None or cached.revision < audience.revision:
            cached = _load(audience, dimensions, cached)
            while _cache and sum(entry.matrix.nbytes for entry in (cached, *_cache.values())) > MAX_BYTES:
                del _cache[next(iter(_cache))]
        _cache[key] = cached
        return cached


def _load(audience: Audience, dimensions: int, old: _CachedVectors | None) -> _CachedVectors:
    """Load the vectors that `old` lacks. Writers take turns and ids only rise, so those all have higher ids."""
    rows = Vector.objects.filter(audience=audience)
    current_ids = np.fromiter(rows.values_list("id", flat=True).iterator(), np.int64)
    vector_ids, passage_ids = np.empty(len(current_ids), np.int64), np.empty(len(current_ids), np.int64)
    matrix, filled, after = np.empty((len(current_ids), dimensions), np.float32), 0, 0
    if old and len(old.vector_ids):
        kept = np.flatnonzero(np.isin(old.vector_ids, current_ids))
        filled, after = len(kept), int(old.vector_ids.max())
        vector_ids[:filled], passage_ids[:filled] = old.vector_ids[kept], old.passage_ids[kept]
        np.take(old.matrix, kept, axis=0, out=matrix[:filled], mode="clip")
    new = rows.filter(id__gt=after, id__lte=int(current_ids.max(initial=0))).values_list("id", "passage_id", "value")
    for vector_id, passage_id, value in new.iterator():
        if len(value) == 4 * dimensions:  # or a reindex has just changed the model
            vector_ids[filled], passage_ids[filled] = vector_id, passage_id
            matrix[filled] = np.frombuffer(value, np.float32)
            filled += 1
    return _CachedVectors(audience.revision, vector_ids[:filled], passage_ids[:filled], matrix[:filled])
