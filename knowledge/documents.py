"""Adding, sharing and deleting documents. Added content waits as a job, which `indexing` runs."""

import hashlib
from dataclasses import dataclass
from uuid import uuid4

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from knowledge import access, audiences, indexing, readers
from knowledge.audiences import Rule
from knowledge.index import store
from knowledge.models import Audience, Document, Index, Job, Passage, Tombstone
from qadra.core import audit, jsonvalues, periodic, storage
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Invalid

MAX_INLINE_BYTES = 50_000
"""Text up to this size is indexed within the request that brings it."""


@dataclass(frozen=True, kw_only=True)
class Content:
    source: str
    kind: str
    data: bytes
    title: str = ""
    encoding: str = ""

    @property
    def digest(self) -> str:
        described = jsonvalues.dumps([readers.edition(self.kind), self.title, self.encoding])
        return hashlib.sha256(described.encode() + self.data).hexdigest()


def require_editor(actor: Actor) -> None:
    actor.require(OPERATOR, to="change the knowledge base")


def add_file(
    actor: Actor, name: str, data: bytes, rule: Rule | None, *, title: str = "", source: str = "", encoding: str = ""
) -> Document:
    """Queue a file for a worker to index. With no `rule`, a source that was added before keeps its readers."""
    require_editor(actor)
    content = Content(source=source or name, kind=readers.kind_of(name), data=data, title=title, encoding=encoding)
    return submit(actor, content, rule)[0]


def add_text(actor: Actor, text: str, rule: Rule | None, *, title: str = "", source: str = "") -> Document:
    """Add a text, and index it now if it is short. Its source defaults to its title, or else to its digest."""
    if not text.strip():
        raise Invalid('"text" is empty', details={"text": "is empty"})
    data = text.encode()
    source = source or title or f"text-{hashlib.sha256(data).hexdigest()[:12]}"
    content = Content(source=source, kind=readers.TEXT, data=data, title=title)
    document, job = submit(actor, content, rule, claimed=len(data) <= MAX_INLINE_BYTES)
    if job and job.claims:
        indexing.run_job(job)
    return access.document(actor, document.id)


def submit(actor: Actor, content: Content, rule: Rule | None, *, claimed: bool = False) -> tuple[Document, Job | None]:
    """Save a document, and a job if its content changed. The caller runs a `claimed` job, or a worker if it dies."""
    require_editor(actor)
    source = jsonvalues.clean_text(content.source)
    if len(source) > readers.MAX_SOURCE_CHARACTERS:
        raise Invalid(f"{source[:80]}…: a source has at most {readers.MAX_SOURCE_CHARACTERS} characters")
    storage.check_size(source, len(content.data))
    job = Job(kind=content.kind, title=content.title, encoding=content.encoding, digest=content.digest)
    job.due, job.claims = (indexing.queue.lease_end(), 1) if claimed else (timezone.now(), 0)
    job.sets_readers = rule is not None
    job.may_replace = None if actor.is_system else [audience.id for audience in access.audiences_of(actor)]
    job.path = default_storage.save(f"{actor.tenant.id}/knowledge/{uuid4()}", ContentFile(content.data))
    try:
        with store.locked(actor.tenant) as index:
            document, is_new = _get_or_create(actor, source)
            audience = document.audience if rule is None else audiences.get_or_create(actor.tenant, rule)
            if is_new:
                _record(actor, audit.Action.ADDED, document, readers=audiences.describe(audience))
            else:
                _record_change(actor, document, audience, is_replaced=document.digest != content.digest)
            Job.objects.filter(document=document).delete()
            if document.digest == content.digest:
                storage.discard_on_commit(job.path)
                if document.status != Document.Status.READY:
                    document.status, document.message = Document.Status.READY, ""
                _share(index, Document.objects.filter(pk=document.pk), audience)
                document.audience = audience
                document.save()
                return document, None
            if audience != document.audience:
                _narrow(actor, index, document, audience)
            document.audience, document.added_by, document.parent = audience, actor.user, None
            document.status, document.message = Document.Status.INDEXING if claimed else Document.Status.PENDING, ""
            document.save()
            job.document = document
            job.save(force_insert=True)
            if not claimed:
                transaction.on_commit(lambda: periodic.run_soon(indexing.queue.run_due))
    except BaseException:
        default_storage.delete(job.path)
        raise
    return document, job


def share(actor: Actor, document: Document, rule: Rule) -> Document:
    """Set who may read a document, or a JSON Lines file's records."""
    require_editor(actor)
    with store.locked(actor.tenant) as index:
        _require_readable(actor, stored := access.document(actor, document.id))
        document.audience = audiences.get_or_create(actor.tenant, rule)
        _record_change(actor, stored, document.audience)
        _share(index, _with_records(actor, document), document.audience)
    return document


def delete(actor: Actor, document: Document) -> None:
    require_editor(actor)
    with store.locked(actor.tenant):
        rows = _with_records(actor, document)
        store.remove(Passage.objects.filter(document__in=rows))
        tombstones = [Tombstone(pk, audience_id) for pk, audience_id in rows.values_list("id", "audience")]
        Tombstone.objects.bulk_create(tombstones, store.BATCH)
        _record(actor, audit.Action.DELETED, document)
        rows.delete()


def _record_change(actor: Actor, old: Document, audience: Audience, *, is_replaced: bool = False) -> None:
    changes = {"content": audit.Change("hidden", "hidden")} if is_replaced else {}
    if audience != old.audience:
        changes["readers"] = audit.Change(audiences.describe(old.audience), audiences.describe(audience))
    if changes:
        _record(actor, audit.Action.CHANGED, old, **changes)


def _record(actor: Actor, action: audit.Action, document: Document, **details: object) -> None:
    """Add to the audit log. Admins read it, and need not be a document's readers, so it gives only the id."""
    audit.record(actor, action, "document", document, name=str(document.pk), **details)


def _get_or_create(actor: Actor, source: str) -> tuple[Document, bool]:
    if document := access.documents(actor).filter(source=source).first():
        _require_readable(actor, document)
        return document, False
    if Document.objects.filter(tenant=actor.tenant, source=source).exists():
        raise Conflict(f'the source "{source}" is taken by a document that you may not read; give it another name')
    everyone = audiences.get_or_create(actor.tenant, audiences.EVERYONE)
    return Document.objects.create(tenant=actor.tenant, source=source, audience=everyone, added_by=actor.user), True


def _require_readable(actor: Actor, document: Document) -> None:
    """Refuse an actor who may not read the old text, which stays restricted while its replacement waits or fails."""
    old = Passage.objects.filter(document=document).first()
    if old and not audiences.admits(old.audience, actor) and document.added_by != actor.user:
        raise Conflict(f'"{document}" still holds an earlier version that you may not read')


def _with_records(actor: Actor, document: Document) -> QuerySet[Document]:
    return access.documents(actor).filter(Q(pk=document.pk) | Q(parent=document))


def _share(index: Index, documents: QuerySet[Document], audience: Audience) -> None:
    store.move(index, Passage.objects.filter(document__in=documents), audience)
    documents.exclude(audience=audience).update(audience=audience, updated_at=timezone.now())


def _narrow(actor: Actor, index: Index, document: Document, audience: Audience) -> None:
    """Until the new text is indexed, limit the old to readers of both versions. Records that it drops stay limited."""
    rule, affected = audiences.rule_of(audience), _with_records(actor, document)
    passages = Passage.objects.filter(document__in=affected)
    for old in Audience.objects.filter(pk__in=list(passages.values_list("audience", flat=True).distinct())):
        both = audiences.get_or_create(actor.tenant, audiences.all_of([audiences.rule_of(old), rule]))
        store.move(index, passages.filter(audience=old), both)
    wider = [other for other in access.audiences_of(actor) if audiences.is_within(rule, audiences.rule_of(other))]
    affected.filter(parent=document, audience__in=wider).update(audience=audience, added_by=actor.user)
    if not audiences.is_within(rule, audiences.rule_of(document.audience)):
        document.title = document.digest = ""  # the title is part of the old text
