"""Finding approvals by words."""

from itertools import islice
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals import access
from approvals.models import Approval, Decision
from qadra.core.actors import Actor
from qadra.core.jsonvalues import clean_text

MAX_WORDS = 8
MAX_TARGET_MATCHES = 2000
"""How many approvals a search finds by their target, the newest first. Whether one is withheld is not known in SQL."""


def matching(actor: Actor, rows: QuerySet[Approval], text: str) -> QuerySet[Approval]:
    """Return the rows that have each word in their tool, their target, their flow's name or their people's names."""
    words = clean_text(text).split()[:MAX_WORDS]
    in_the_open = Q(*map(_in_the_open, words))
    by_target = rows.filter(*(_in_the_open(word) | Q(target__icontains=word) for word in words))
    by_target = by_target.exclude(pk__in=rows.filter(in_the_open).values("pk"))
    return rows.filter(in_the_open | Q(pk__in=_not_withheld(actor, by_target))) if words else rows


def _in_the_open(word: str) -> Q:
    """Return a filter for a word in the columns that are never withheld."""
    decided = Exists(Decision.objects.filter(approval=OuterRef("pk"), decided_by__icontains=word))
    named = Q(tool__icontains=word) | Q(requested_by__icontains=word) | Q(execution__flow_name__icontains=word)
    return named | Q(decided)


def _not_withheld(actor: Actor, rows: QuerySet[Approval]) -> list[UUID]:
    found: list[UUID] = []
    newest = rows.order_by("-created_at").iterator()
    while len(found) < MAX_TARGET_MATCHES and (batch := list(islice(newest, MAX_TARGET_MATCHES))):
        hidden = access.withheld(actor, batch)
        found += [row.id for row in batch if row.id not in hidden]
    return found[:MAX_TARGET_MATCHES]
