"""Which documents and triples a member may read, and the marks that say so of what was retrieved."""

from collections.abc import Callable, Iterable
from uuid import UUID

from django.db.models import Q, QuerySet

from flows.models import Execution
from flows.services import provenance
from knowledge import audiences
from knowledge.audiences import Rule
from knowledge.models import Audience, Document, Tombstone, Triple
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.models import Tenant

is_trusted: Callable[[UUID], bool] = lambda tenant_id: False  # noqa: E731 - it is replaced
"""Says whether the tenant with this id trusts its documents and facts. The app that holds the tool policy sets this."""


def audiences_of(actor: Actor) -> list[Audience]:
    return [audience for audience in Audience.objects.filter(tenant=actor.tenant) if audiences.admits(audience, actor)]


def documents(actor: Actor) -> QuerySet[Document]:
    """Return the documents that the actor may read or added. Adding one shows its name and status, never its text."""
    rows = Document.objects.filter(tenant=actor.tenant).select_related("audience", "added_by")
    return rows if actor.is_system else rows.filter(Q(audience__in=audiences_of(actor)) | Q(added_by=actor.user))


def document(actor: Actor, document_id: UUID) -> Document:
    return db.one(documents(actor).filter(pk=document_id), "document")


def triples(actor: Actor) -> QuerySet[Triple]:
    return Triple.objects.filter(tenant=actor.tenant, audience__in=audiences_of(actor)).select_related("audience")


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


def rule_of_retrievals(execution_id: UUID) -> Rule:
    """Return the rule that admits only members who may read everything that this execution's family retrieved."""
    retrieved = provenance.sources([_root_of(execution_id)], provenance.Kind.KNOWLEDGE)
    found = _audiences_by_mark(source.value for source in retrieved)
    return audiences.all_of(audiences.rule_of(audience) for pair in found.values() for audience in pair)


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
