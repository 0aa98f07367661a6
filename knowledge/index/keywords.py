"""Keyword search. The database's text index finds candidates, and BM25 over the reader's own passages scores them."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from django.db import connection
from django.db.models import Sum

from knowledge.index import words
from knowledge.index.scope import Scope
from knowledge.models import Passage, Term

SATURATION, LENGTH_EFFECT = 1.2, 0.75
"""BM25's k1 and b."""

MAX_POSTINGS = 4000
"""About how many passages the database ranks for one search. The commonest terms count only in the scoring."""

_MAX_POSITIONS = 8
"""PostgreSQL's rank barely grows past this many occurrences."""


@dataclass(frozen=True, kw_only=True)
class KeywordQuery:
    scope: Scope
    counts: dict[str, int]
    """The number of readable passages that hold each query term, rarest first. Terms that none holds are left out."""
    weights: dict[str, float]
    mean_length: float

    @classmethod
    def build(cls, text: str, scope: Scope) -> "KeywordQuery":
        """Build the query for a text. The scope's audiences must have passages."""
        audiences = scope.audiences
        total = sum(audience.passages for audience in audiences)
        rows = Term.objects.filter(audience__in=audiences, term__in=words.of_query(text)).values_list("term")
        counts = dict(sorted(rows.annotate(count=Sum("passages")), key=lambda row: row[::-1]))
        return cls(
            scope=scope,
            counts=counts,
            weights={term: math.log(1 + (max(total - n, 0) + 0.5) / (n + 0.5)) for term, n in counts.items()},
            mean_length=max(sum(audience.length for audience in audiences) / total, 1),
        )

    def score(self, terms: str) -> float:
        tokens = terms.split()
        damping = SATURATION * (1 - LENGTH_EFFECT + LENGTH_EFFECT * len(tokens) / self.mean_length)
        counts = Counter(filter(self.weights.__contains__, tokens))
        return sum(self.weights[term] * count / (count + damping) for term, count in counts.items())

    def candidates(self, limit: int) -> list[int]:
        """Return the ids of the best passages that hold one of the query's rarer terms, or all of its terms."""
        if not self.counts:
            return []
        terms = list(self.counts)
        rare = terms[: max(1, sum(total <= MAX_POSTINGS for total in accumulate(self.counts.values())))]
        match = self._in_fts5 if connection.vendor == "sqlite" else self._in_text_search
        found = match(rare, every=False, limit=limit)
        if self.scope.only is not None and len(found) < limit and rare != terms:
            # The counts are of whole audiences, and the few passages that count may hold none of the rare terms.
            found += match(terms, every=False, limit=limit)
        return found + (match(terms, every=True, limit=limit) if terms[1:] else [])

    # No term holds a quote or a backslash, so quoting one is enough to keep it from being syntax.

    def _in_fts5(self, terms: list[str], *, every: bool, limit: int) -> list[int]:
        audiences = " OR ".join(f'"{audience_id}"' for audience_id in self.scope.audience_ids)
        expression = (" AND " if every else " OR ").join(f'"{term}"' for term in terms)
        # Without the plus, SQLite would run the whole match again for each id.
        only, parameters = self.scope.condition("+rowid")
        return _ids(_FTS5.format(only), [f"terms:({expression}) AND audience_id:({audiences})", *parameters, limit])

    def _in_text_search(self, terms: list[str], *, every: bool, limit: int) -> list[int]:
        expression = (" & " if every else " | ").join(f"'{term}'" for term in terms)
        rank = " + ".join(["%s * ts_rank(words, %s::tsquery, 1)"] * len(terms))
        weighted = [part for term in terms for part in (self.weights[term], f"'{term}'")]
        only, parameters = self.scope.condition("passage_id")
        matching = [self.scope.audience_ids, expression, *parameters, MAX_POSTINGS]
        return _ids(_TEXT_SEARCH.format(only, rank), [*matching, *weighted, limit])


_FTS5 = """
    SELECT rowid FROM knowledge_words WHERE knowledge_words MATCH %s{} ORDER BY bm25(knowledge_words, 1, 0) LIMIT %s
"""
_TEXT_SEARCH = """
    SELECT passage_id FROM (
        SELECT passage_id, words FROM knowledge_words WHERE audience_id = ANY(%s) AND words @@ %s::tsquery{} LIMIT %s
    ) AS matching ORDER BY {} DESC LIMIT %s
"""


def add(passages: Sequence[Passage]) -> None:
    """Add passages to PostgreSQL's text index. Database triggers fill SQLite's, and delete from both."""
    if connection.vendor == "postgresql":
        insert = "INSERT INTO knowledge_words SELECT * FROM unnest(%s::bigint[], %s::bigint[], %s::tsvector[])"
        tsvectors = [_tsvector(passage.terms) for passage in passages]
        with connection.cursor() as cursor:
            cursor.execute(insert, [[p.id for p in passages], [p.audience_id for p in passages], tsvectors])


def count(audience_id: int, changes: Mapping[str, int]) -> None:
    """Add to the number of passages that hold each term."""
    pairs = "json_each(%s)" if connection.vendor == "sqlite" else "json_each_text(%s::json)"
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO knowledge_terms (audience_id, term, passages) SELECT %s, key, CAST(value AS integer) "
            f"FROM {pairs} WHERE true ON CONFLICT (audience_id, term) "
            "DO UPDATE SET passages = knowledge_terms.passages + excluded.passages",
            [audience_id, json.dumps(changes, ensure_ascii=False)],
        )
        cursor.execute("DELETE FROM knowledge_terms WHERE audience_id = %s AND passages <= 0", [audience_id])


def _ids(statement: str, parameters: list[Any]) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return [passage_id for (passage_id,) in cursor.fetchall()]


def _tsvector(terms: str) -> str:
    positions: dict[str, list[str]] = defaultdict(list)
    for position, term in enumerate(terms.split(), 1):
        positions[term].append(str(position))
    return " ".join(f"'{term}':{','.join(at[:_MAX_POSITIONS])}" for term, at in positions.items())
