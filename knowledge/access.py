"""Which documents and triples a member may read, and the screen on executions that read them."""

from collections.abc import Collection, Iterable
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from flows.models import Execution
from knowledge import audiences
from knowledge.audiences import Rule
from knowledge.models import Audience, Document, Retrieval, Tombstone, Triple
from qadra.core import db
from qadra.core.actors import Actor


def audiences_of(actor: Actor) -> list[Audience]:
    return [audience for audience in Audience.objects.filter(tenant=actor.tenant) if audiences.admits(audience, actor)]


def documents(actor: Actor) -> QuerySet[Document]:
    """Those that they may read or that they added. Adding one shows its name and status, never its text."""
    own = Document.objects.filter(tenant=actor.tenant).select_related("audience", "added_by")
    return own if actor.is_system else own.filter(Q(audience__in=audiences_of(actor)) | Q(added_by=actor.user))


def document(actor: Actor, document_id: UUID) -> Document:
    return db.one(documents(actor).filter(pk=document_id), "document")


def triples(actor: Actor) -> QuerySet[Triple]:
    return Triple.objects.filter(tenant=actor.tenant, audience__in=audiences_of(actor)).select_related("audience")


def provenance_mark(audience_id: int, document_id: UUID | None = None) -> str:
    """What is kept of a retrieved thing, in order to say later who may see it."""
    return f"{audience_id}/{document_id or ''}"


def unreadable(actor: Actor, marks: Iterable[str]) -> set[str]:
    found = _audiences(marks)
    return {mark for mark in found if not all(audiences.admits(each, actor) for each in found[mark])}


def record(execution_id: UUID, marks: Iterable[str]) -> None:
    if distinct := sorted(set(marks)):
        root_id = _root_of(execution_id)
        with db.writing():
            _save(root_id, distinct)


def copy_to_replay(origin: Execution, execution: Execution, **_: Any) -> None:
    """A retry or a fork starts with its origin's state, and so with its screen."""
    _save(execution.root_id, _marks_of(origin.root_id))


def rule_of_retrievals(execution_id: UUID) -> Rule:
    """It admits those who may read all that this execution's family has retrieved."""
    found = _audiences(_marks_of(_root_of(execution_id)))
    return audiences.all_of(audiences.rule_of(audience) for each in found.values() for audience in each)


def visibility_filter(actor: Actor, root_ids: Collection[UUID]) -> set[UUID]:
    retrieved = list(Retrieval.objects.filter(root__in=root_ids).values_list("root", "mark"))
    hidden = unreadable(actor, (mark for _, mark in retrieved))
    return {root for root, mark in retrieved if mark in hidden}


def _audiences(marks: Iterable[str]) -> dict[str, list[Audience]]:
    """A thing's audience when it was read, and its document's now: restricting a document covers past reads too."""
    parts = {mark: mark.split("/") for mark in marks}
    if not parts:
        return {}
    ids = {UUID(pk) for _, pk in parts.values() if pk}
    still_there = Document.objects.only("audience").in_bulk(ids)
    gone = Tombstone.objects.in_bulk(ids - still_there.keys())
    now = {str(pk): row.audience_id for pk, row in (still_there | gone).items()}
    rows = Audience.objects.in_bulk({*(int(then) for then, _ in parts.values()), *now.values()})
    return {mark: [rows[int(then)], rows[now.get(pk, int(then))]] for mark, (then, pk) in parts.items()}


def _root_of(execution_id: UUID) -> UUID:
    return Execution.objects.values_list("root_id", flat=True).get(pk=execution_id)


def _marks_of(root_id: UUID) -> list[str]:
    return list(Retrieval.objects.filter(root=root_id).values_list("mark", flat=True))


def _save(root_id: UUID, marks: Iterable[str]) -> None:
    Retrieval.objects.bulk_create([Retrieval(root_id=root_id, mark=mark) for mark in marks], ignore_conflicts=True)
