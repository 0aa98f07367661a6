"""Which documents and triples a member may read, and the marks that say so of what was retrieved."""

from collections.abc import Callable, Iterable
from uuid import UUID

from django.db.models import Q, QuerySet

from flows.models import Execution
from flows.services import provenance
from knowledge import audiences, metadata
from knowledge.holders import Holders
from knowledge.models import Audience, Document, Tombstone, Triple
from knowledge.selection import EVERYTHING, Selection
from qadra.core import db
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.models import Tenant

is_trusted: Callable[[UUID], bool] = lambda tenant_id: False  # noqa: E731 - it is replaced
"""Says whether the tenant with this id trusts its documents and facts. The app that holds the tool policy sets this."""


def audiences_of(actor: Actor, selection: Selection = EVERYTHING) -> list[Audience]:
    """Return the audiences that admit the actor, in the selection's collections."""
    rows = Audience.objects.filter(tenant=actor.tenant)
    rows = rows.filter(collection__in=selection.collection) if selection.collection else rows
    return [audience for audience in rows if audiences.admits(audience, actor)]


def audiences_of_facts(actor: Actor, selection: Selection) -> list[Audience]:
    """Facts have no metadata, so a selection by metadata holds none."""
    return [] if selection.metadata else audiences_of(actor, selection)


def documents(actor: Actor, selection: Selection = EVERYTHING) -> QuerySet[Document]:
    """Return the documents that the actor may read or added. Adding one shows its name and status, never its text."""
    rows = Document.objects.filter(tenant=actor.tenant).select_related("audience", "added_by")
    rows = rows.filter(collection__in=selection.collection) if selection.collection else rows
    rows = rows.filter(metadata.matches(selection.metadata or {}, column="id"))
    return rows if actor.is_system else rows.filter(Q(audience__in=audiences_of(actor)) | Q(added_by=actor.user))


def document(actor: Actor, document_id: UUID) -> Document:
    return db.one(documents(actor).filter(pk=document_id), "document")


def triples(actor: Actor, selection: Selection = EVERYTHING) -> QuerySet[Triple]:
    readable = audiences_of_facts(actor, selection)
    return Triple.objects.filter(tenant=actor.tenant, audience__in=readable).select_related("audience")


def stranded(actor: Actor) -> tuple[QuerySet[Document], QuerySet[Triple]]:
    """Return the documents and facts that no member may read, which the actor may delete nonetheless.

    An admin may delete any of them, and an operator the facts that they wrote. Neither may read them for that.
    """
    holders, rows = Holders(actor.tenant), Audience.objects.filter(tenant=actor.tenant)
    closed = [audience for audience in rows if holders.admits_nobody(audience)] if actor.holds(OPERATOR) else []
    found = Document.objects.filter(audience__in=closed).select_related("audience", "added_by")
    facts = Triple.objects.filter(audience__in=closed).select_related("audience", "written_by")
    return (found, facts) if actor.holds(ADMIN) else (found.none(), facts.filter(written_by=actor.user))


def deletable_document(actor: Actor, document_id: UUID) -> Document:
    seen = documents(actor).filter(pk=document_id).first()
    return seen or db.one(stranded(actor)[0].filter(pk=document_id), "document")


def provenance_mark(audience_id: int, document_id: UUID | None = None) -> str:
    """Return the mark that is kept for a retrieved passage or fact, to decide later who may see it."""
    return f"{audience_id}/{document_id or ''}"


def look_up(tenant: Tenant, marks: Iterable[str]) -> Callable[[Actor], set[str]]:
    """Read the audiences of these marks, and return a function that gives the marks which an actor may not read."""
    found = _audiences_by_mark(marks)
    return lambda actor: {mark for mark in found if not all(audiences.admits(each, actor) for each in found[mark])}


def record(execution_id: UUID, marks: Iterable[str]) -> None:
    if sources := provenance.knowledge(marks):
        root_id, tenant_id = Execution.objects.values_list("root_id", "tenant").get(pk=execution_id)
        provenance.record([root_id], sources)
        if not is_trusted(tenant_id):
            provenance.record_untrusted(root_id, "the knowledge base")


def retrieved_by(execution_id: UUID) -> list[Audience]:
    """Return the audiences of everything that this execution's family has retrieved, as they were and as they are."""
    retrieved = provenance.sources([_root_of(execution_id)], provenance.Kind.KNOWLEDGE)
    found = _audiences_by_mark(source.value for source in retrieved)
    return [audience for pair in found.values() for audience in pair]


def _audiences_by_mark(marks: Iterable[str]) -> dict[str, list[Audience]]:
    """Map each mark to its audience when read and its document's now, so restricting a document covers past reads."""
    parts = {mark: mark.split("/") for mark in marks}
    if not parts:
        return {}
    ids = {UUID(pk) for _, pk in parts.values() if pk}
    existing = Document.objects.only("audience").in_bulk(ids)
    deleted = Tombstone.objects.in_bulk(ids - existing.keys())
    current = {str(pk): row.audience_id for pk, row in (existing | deleted).items()}
    rows = Audience.objects.in_bulk({*(int(original) for original, _ in parts.values()), *current.values()})
    return {mark: [rows[int(original)], rows[current.get(pk, int(original))]] for mark, (original, pk) in parts.items()}


def _root_of(execution_id: UUID) -> UUID:
    return Execution.objects.values_list("root_id", flat=True).get(pk=execution_id)
