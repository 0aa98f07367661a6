"""Nearest-neighbour search with pgvector, where it is installed. Its table copies the vectors at half precision."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from django.db import DatabaseError, connection, transaction

if TYPE_CHECKING:
    from knowledge.index.embedding import Matrix
    from knowledge.index.scope import Scope
    from knowledge.models import Vector

MAX_DIMENSIONS = 4000
EXACT_UP_TO = 20_000
"""With up to this many readable passages, all are compared. The graph would miss some if most of it is hidden."""

_TABLE = """
    CREATE TABLE knowledge_neighbours (
        passage_id bigint PRIMARY KEY, audience_id bigint NOT NULL, value halfvec NOT NULL
    );
    CREATE INDEX ON knowledge_neighbours (audience_id);
    CREATE OR REPLACE FUNCTION knowledge_forget_neighbours() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        DELETE FROM knowledge_neighbours WHERE passage_id = OLD.passage_id; RETURN NULL;
    END $$;
    CREATE TRIGGER forget_neighbours AFTER DELETE ON knowledge_vectors
        FOR EACH ROW EXECUTE FUNCTION knowledge_forget_neighbours();
"""


def is_installed() -> bool:
    return connection.vendor == "postgresql" and _exists("knowledge_neighbours")


def serves(dimensions: int) -> bool:
    return dimensions <= MAX_DIMENSIONS and is_installed()


def install() -> bool:
    """Create the table if it is missing and pgvector 0.8+ is available. Return True if the caller must now fill it."""
    if connection.vendor != "postgresql" or is_installed():
        return False
    with connection.cursor() as cursor:
        with suppress(DatabaseError), transaction.atomic():  # the server lacks it, or this user may not create it
            cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
        cursor.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        if available := any(_release(version) >= (0, 8) for (version,) in cursor.fetchall()):
            cursor.execute(_TABLE)
    return available


def build_graph(dimensions: int) -> None:
    """Create the HNSW index for this vector size. Each size has its own, as tenants change models one by one."""
    if not _exists(name := f"knowledge_hnsw_{dimensions:d}"):
        with connection.cursor() as cursor:
            cursor.execute("LOCK TABLE knowledge_neighbours IN SHARE ROW EXCLUSIVE MODE")
            cursor.execute(
                f"CREATE INDEX IF NOT EXISTS {name} ON knowledge_neighbours USING hnsw "
                f"((value::halfvec({dimensions:d})) halfvec_ip_ops) WHERE vector_dims(value) = {dimensions:d}"
            )


def add(vectors: Sequence["Vector"]) -> None:
    values = [_literal(memoryview(vector.value).cast("B").cast("f")) for vector in vectors]
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO knowledge_neighbours SELECT * FROM unnest(%s::bigint[], %s::bigint[], %s::halfvec[])",
            [[vector.passage_id for vector in vectors], [vector.audience_id for vector in vectors], values],
        )


def nearest(scope: "Scope", query: "Matrix", limit: int) -> list[int]:
    size = len(query)
    readable = sum(audience.vectors for audience in scope.audiences)
    if scope.only is not None and readable > EXACT_UP_TO:
        readable = scope.only[: EXACT_UP_TO + 1].count()
    only, parameters = scope.condition("passage_id")
    # Only the cast matches the graph's expression, so it decides whether the graph is used.
    value = "value" if readable <= EXACT_UP_TO else f"value::halfvec({size:d})"
    with transaction.atomic(), connection.cursor() as cursor:
        # Without an iterative scan, the filter would apply to the graph's first few answers and could leave none.
        cursor.execute(
            "SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.ef_search = 100; "
            "SET LOCAL hnsw.scan_mem_multiplier = 4; "
            f"SET LOCAL enable_sort = {'on' if readable <= EXACT_UP_TO else 'off'}; SET LOCAL jit = off"
        )
        cursor.execute(
            f"SELECT passage_id FROM knowledge_neighbours WHERE audience_id = ANY(%s){only} "
            f"AND vector_dims(value) = {size:d} ORDER BY {value} <#> %s::halfvec LIMIT %s",
            [scope.audience_ids, *parameters, _literal(query.tolist()), limit],
        )
        return [passage_id for (passage_id,) in cursor.fetchall()]


def _release(version: str) -> tuple[int, ...]:
    """Return a version's first two numbers. A vendor may add to it, as in `0.8.0.google-3`."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _literal(numbers: Sequence[float]) -> str:
    return f"[{('%.4g,' * len(numbers) % tuple(numbers))[:-1]}]"


def _exists(relation: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass(%s) IS NOT NULL", [relation])
        return cursor.fetchone()[0]
