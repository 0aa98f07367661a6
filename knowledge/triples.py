"""Facts as subject, predicate and object, each with who asserted it, from what, when, and in which execution."""

import hashlib
import math
from collections.abc import Sequence
from copy import copy
from typing import Annotated, Any
from uuid import UUID, uuid5

from django.db.models import Case, Count, F, FloatField, QuerySet, Sum, When
from django.utils import timezone
from pydantic import BeforeValidator, StringConstraints

from knowledge import access, audiences, collections
from knowledge.audiences import Rule
from knowledge.index import store, words
from knowledge.models import Triple, TripleTerm
from knowledge.schemas import Fact
from knowledge.search import MAX_QUERY_CHARACTERS
from knowledge.selection import DEFAULT_COLLECTION, EVERYTHING, Selection
from qadra.core import db, jsonvalues
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Invalid, NotFound
from qadra.core.schemas import RequestModel

MAX_PER_CALL = 1000
PARTS = {"subject": 3, "predicate": 1, "object": 2}
"""The parts of a triple, each with the weight that its words have in a search."""
MIN_SCORE_SHARE = 1 / 3
"""A match needs this share of the best score. Below it, a triple shares little but a common word with the query."""


def _to_str(value: Any) -> Any:
    return jsonvalues.dumps(value) if isinstance(value, int | float) else value


Part = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000), BeforeValidator(_to_str)]
Attribution = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


class Assertion(RequestModel):
    subject: Part
    predicate: Part
    object: Part
    asserter: Attribution | None = None
    source: Attribution | None = None


def add(
    actor: Actor,
    assertions: Sequence[Assertion],
    rule: Rule,
    *,
    asserter: str = "",
    source: str = "",
    collection: str = DEFAULT_COLLECTION,
) -> list[Fact]:
    actor.require(OPERATOR, to="change the knowledge base")
    return write(
        actor, assertions, rule, asserter=asserter or actor.recorded_name, source=source, collection=collection
    )


def write(
    actor: Actor,
    assertions: Sequence[Assertion],
    rule: Rule,
    *,
    asserter: str,
    source: str = "",
    collection: str = DEFAULT_COLLECTION,
    execution_id: UUID | None = None,
) -> list[Fact]:
    """Store triples that the caller has authorised. `asserter` and `source` are defaults for each assertion."""
    if len(assertions) > MAX_PER_CALL:
        raise Invalid(f"at most {MAX_PER_CALL:,} triples can be written at once, not {len(assertions):,}")
    with store.locked(actor.tenant):
        collections.require_spelling(actor.tenant, collection)
        audience, now, written = audiences.get_or_create(actor.tenant, rule, collection), timezone.now(), []
        place = audience.digest if collection == DEFAULT_COLLECTION else f"{audience.digest}/{collection}"
        for assertion in assertions:
            parts = {name: getattr(assertion, name) for name in PARTS}
            origin = {"asserter": assertion.asserter or asserter, "source": assertion.source or source}
            keys = {f"{name}_key": _key(value) for name, value in parts.items()}
            triple = Triple(tenant=actor.tenant, audience=audience, written_by=actor.user, **parts, **origin, **keys)
            triple.assertion_key = _key(*parts.values(), *origin.values())
            triple.execution_id = execution_id
            if audiences.admits(audience, actor):
                written.append(_save_once(triple, rule))
            else:
                # The actor may not read this triple, so the reply is the same whether or not it was there already.
                triple.id, triple.created_at = uuid5(actor.tenant.id, triple.assertion_key + place), now
                written.append(copy(triple))
                _save_once(triple, rule)
    return [Fact.of(triple) for triple in written]


def matching(actor: Actor, selection: Selection, /, **parts: str | None) -> QuerySet[Triple]:
    """Return the readable triples that have these parts, ignoring case. A part that is None matches anything."""
    keys = {f"{name}_key": _key(part) for name, part in parts.items() if part is not None}
    return access.triples(actor, selection).filter(**keys)


def about(actor: Actor, query: str, limit: int, selection: Selection = EVERYTHING) -> list[Fact]:
    """Return the readable triples that share the rarest words with a query, best first."""
    terms = words.of_query(query[:MAX_QUERY_CHARACTERS])
    rows = TripleTerm.objects.filter(term__in=terms, triple__audience__in=access.audiences_of_facts(actor, selection))
    counts = rows.values_list("term").annotate(count=Count("id"))
    if not (rarities := [When(term=term, then=1 / math.log(count + 3)) for term, count in counts]):
        return []
    score = Sum(F("weight") * Case(*rarities, default=0.0), output_field=FloatField())
    best = list(rows.values_list("triple").annotate(score=score).order_by("-score", "-triple__created_at")[:limit])
    found = Triple.objects.select_related("audience").in_bulk([pk for pk, _ in best])
    return [Fact.of(found[pk]) for pk, score in best if score >= best[0][1] * MIN_SCORE_SHARE and pk in found]


def delete(actor: Actor, triple_id: UUID) -> None:
    actor.require(OPERATOR, to="change the knowledge base")
    with db.writing():
        deletable = (access.triples(actor), access.stranded(actor)[1])
        if not any(rows.filter(pk=triple_id).delete()[0] for rows in deletable):
            raise NotFound("there is no such triple")


def _save_once(triple: Triple, rule: Rule) -> Triple:
    """Save a triple, unless its readers can already see the assertion. It replaces one that has fewer readers.

    The earlier row is never opened to them instead, since its time and execution were not theirs to see.
    """
    duplicates = Triple.objects.filter(tenant=triple.tenant, assertion_key=triple.assertion_key)
    for earlier in duplicates.filter(audience__collection=triple.audience.collection).select_related("audience"):
        if audiences.is_within(rule, audiences.rule_of(earlier.audience)):
            return earlier
        if audiences.is_within(audiences.rule_of(earlier.audience), rule):
            earlier.delete()
    triple.save(force_insert=True)
    weights: dict[str, int] = {}
    for name, weight in PARTS.items():
        weights |= {term: max(weight, weights.get(term, 0)) for term in words.of_text(getattr(triple, name))}
    terms = [TripleTerm(triple=triple, term=term, weight=weight) for term, weight in weights.items()]
    TripleTerm.objects.bulk_create(terms)
    return triple


def _key(*texts: str) -> str:
    return hashlib.sha256("\n".join(map(words.fold, texts)).encode(errors="replace")).hexdigest()[:32]
