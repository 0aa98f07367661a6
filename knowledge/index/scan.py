"""The exact scan. Each audience's vectors stay in memory, and a change loads only those that are new."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knowledge.index.embedding import Matrix
from knowledge.models import Audience, Vector

MAX_BYTES = 1 << 30
"""Past this, the audiences that were searched longest ago are dropped from memory."""


@dataclass(frozen=True)
class _Held:
    revision: int
    vector_ids: NDArray[np.int64]
    passage_ids: NDArray[np.int64]
    matrix: Matrix


_held: dict[tuple[object, int, int], _Held] = {}
_loading = threading.Lock()


def nearest(audiences: Sequence[Audience], query: Matrix, limit: int) -> list[int]:
    parts = [_current(audience, len(query)) for audience in audiences]
    # Not `@`: BLAS would start spinning threads for work that memory's speed bounds.
    closeness = np.concatenate([np.einsum("ij,j->i", part.matrix, query) for part in parts])
    best = np.argpartition(-closeness, limit)[:limit] if len(closeness) > limit else slice(None)
    return np.concatenate([part.passage_ids for part in parts])[best].tolist()


def _current(audience: Audience, dimensions: int) -> _Held:
    key = audience.tenant_id, audience.id, dimensions
    with _loading:
        held = _held.pop(key, None)
        if held is None or held.revision < audience.revision:
            held = _load(audience, dimensions, held)
            while _held and sum(each.matrix.nbytes for each in (held, *_held.values())) > MAX_BYTES:
                del _held[next(iter(_held))]
        _held[key] = held
        return held


def _load(audience: Audience, dimensions: int, old: _Held | None) -> _Held:
    """Writers take turns and ids only rise, so every vector that `old` lacks has a higher id than all that it has."""
    own = Vector.objects.filter(audience=audience)
    now = np.fromiter(own.values_list("id", flat=True).iterator(), np.int64)
    vector_ids, passage_ids = np.empty(len(now), np.int64), np.empty(len(now), np.int64)
    matrix, filled, after = np.empty((len(now), dimensions), np.float32), 0, 0
    if old and len(old.vector_ids):
        kept = np.flatnonzero(np.isin(old.vector_ids, now))
        filled, after = len(kept), int(old.vector_ids.max())
        vector_ids[:filled], passage_ids[:filled] = old.vector_ids[kept], old.passage_ids[kept]
        np.take(old.matrix, kept, axis=0, out=matrix[:filled], mode="clip")
    new = own.filter(id__gt=after, id__lte=int(now.max(initial=0))).values_list("id", "passage_id", "value")
    for vector_id, passage_id, value in new.iterator():
        if len(value) == 4 * dimensions:  # or a reindex has just changed the model
            vector_ids[filled], passage_ids[filled] = vector_id, passage_id
            matrix[filled] = np.frombuffer(value, np.float32)
            filled += 1
    return _Held(audience.revision, vector_ids[:filled], passage_ids[:filled], matrix[:filled])
