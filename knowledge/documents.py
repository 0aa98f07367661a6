"""Adding, sharing and deleting documents. Added content waits as a job, which `indexing` runs."""

import hashlib
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from knowledge import access, audiences, collections, indexing, metadata, readers
from knowledge.audiences import Rule
from knowledge.index import store
from knowledge.models import Audience, Document, Index, Job, Passage, Tombstone
from knowledge.selection import DEFAULT_COLLECTION, Placement
from qadra.core import audit, jsonvalues, periodic, storage
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Forbidden, Invalid

MAX_INLINE_BYTES = 50_000
"""Text up to this size is indexed within the request that brings it."""

AS_BEFORE = Placement.model_construct()


@dataclass(frozen=True, kw_only=True)
class Content:
    source: str
    kind: str
    data: bytes
    title: str = ""
    encoding: str = ""

    @classmethod
    def of_file(cls, name: str, data: bytes, *, title: str = "", source: str = "", encoding: str = "") -> "Content":
        return cls(source=source or name, kind=readers.kind_of(name), data=data, title=title, encoding=encoding)

    @classmethod
    def of_text(cls, text: str, *, title: str = "", source: str = "") -> "Content":
        """Return a text's content. Its source defaults to its title, or else to its digest."""
        if not text.strip():
            raise Invalid('"text" is empty', details={"text": "is empty"})
        data = text.encode()
        source = source or title or f"text-{hashlib.sha256(data).hexdigest()[:12]}"
        return cls(source=source, kind=readers.TEXT, data=data, title=title)

    @property
    def digest(self) -> str:
        described = jsonvalues.dumps([readers.edition(self.kind), self.title, self.encoding])
        return hashlib.sha256(described.encode() + self.data).hexdigest()


def require_editor(actor: Actor) -> None:
    actor.require(OPERATOR, to="change the knowledge base")


def add_text(actor: Actor, content: Content, rule: Rule | None, placement: Placement) -> Document:
    """Add a text, and index it now if it is short."""
    document, job = submit(actor, content, rule, placement, claimed=len(content.data) <= MAX_INLINE_BYTES)
    if job and job.claims:
        indexing.run_job(job)
    return access.document(actor, document.id)


def submit(
    actor: Actor, content: Content, rule: Rule | None, placement: Placement = AS_BEFORE, *, claimed: bool = False
) -> tuple[Document, Job | None]:
    """Save a document, and a job if its content changed. The caller runs a `claimed` job, or a worker if it dies.

    With no `rule`, a source that was added before keeps its readers.
    """
    require_editor(actor)
    return _submit(actor, content, rule, placement, claimed=claimed)


def submit_for_flow(actor: Actor, content: Content, rule: Rule, placement: Placement) -> tuple[Document, Job | None]:
    """Submit on a flow's authority, for its starter. The job is claimed, and a document never gains a reader."""
    if content.kind == readers.JSON_LINES:
        raise Invalid(f"{content.source}: a flow cannot add a JSON Lines file; add each record as a text")
    return _submit(actor, content, rule, placement, claimed=True, only_narrows=True)


def find(actor: Actor, source: str, collection: str | None) -> Document | None:
    """Return the document that a source names for this actor. With no collection, `default` comes before another."""
    rows = access.documents(actor).filter(source=source)
    found = {row.collection: row for row in (rows.filter(collection=collection) if collection else rows)}
    if len(found) > 1 and DEFAULT_COLLECTION not in found:
        raise Conflict(f'"{source}" is in the collections {", ".join(sorted(found))}; name the one that you mean')
    return found.get(DEFAULT_COLLECTION) or next(iter(found.values()), None)


def _submit(
    actor: Actor,
    content: Content,
    rule: Rule | None,
    placement: Placement,
    *,
    claimed: bool,
    only_narrows: bool = False,
) -> tuple[Document, Job | None]:
    source = jsonvalues.clean_text(content.source)
    if len(source) > readers.MAX_SOURCE_CHARACTERS:
        raise Invalid(f"{source[:80]}…: a source has at most {readers.MAX_SOURCE_CHARACTERS} characters")
    storage.check_size(source, len(content.data))
    job = Job(kind=content.kind, title=content.title, encoding=content.encoding, digest=content.digest)
    job.due, job.claims = (indexing.queue.lease_end(), 1) if claimed else (timezone.now(), 0)
    job.sets_readers = rule is not None
    job.may_replace = None if actor.is_system else [audience.id for audience in access.audiences_of(actor)]
    job.path = storage.save(f"{actor.tenant.id}/knowledge/{uuid4()}", ContentFile(content.data))
    try:
        with store.locked(actor.tenant) as index:
            document, is_new = _get_or_create(actor, source, placement.collection)
            if rule is None or only_narrows:
                before = audiences.EVERYONE if is_new else audiences.rule_of(document.audience)
                rule = audiences.all_of([before, rule or audiences.EVERYONE])
            audience = audiences.get_or_create(actor.tenant, rule, document.collection)
            if is_new:
                document.audience = audience
                document.save(force_insert=True)
                _record(actor, audit.Action.ADDED, document, readers=audiences.describe(audience))
            else:
                _record_change(actor, document, audience, placement, is_replaced=document.digest != content.digest)
            # The new version's metadata must not lead to the old text, which stays while this waits, or if it fails.
            _set_metadata(actor, document, placement, only_narrows=not is_new and document.digest != content.digest)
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


def change(actor: Actor, document: Document, rule: Rule | None, placement: Placement = AS_BEFORE) -> Document:
    """Set the readers, the collection or the metadata of a document, or of a JSON Lines file and its records."""
    require_editor(actor)
    with store.locked(actor.tenant) as index:
        _require_readable(actor, stored := access.document(actor, document.id))
        collection = placement.collection or stored.collection
        collections.require_spelling(actor.tenant, collection)
        new_rule = audiences.rule_of(stored.audience) if rule is None else rule
        audience = audiences.get_or_create(actor.tenant, new_rule, collection)
        _record_change(actor, stored, audience, placement)
        _set_metadata(actor, stored, placement)
        if collection != stored.collection:
            _move(actor, index, stored, collection)
        if rule is not None:
            _share(index, _with_records(actor, stored), audience)
        stored.refresh_from_db()
    return stored


def delete(actor: Actor, document: Document) -> None:
    require_editor(actor)
    has_more = store.is_long(max(document.passages, Passage.objects.filter(document=document).count()))
    while has_more:
        with store.locked(actor.tenant, is_batch=True):
            unfinished = "its deletion has begun; if it stays, delete it again"
            _deletable(actor, document).filter(pk=document.pk).update(status=Document.Status.FAILED, message=unfinished)
            has_more = store.remove_batch(_deletable(actor, document).values_list("pk", flat=True))
    with store.locked(actor.tenant):
        rows = _deletable(actor, document)
        store.remove(Passage.objects.filter(document__in=rows))
        tombstones = [Tombstone(pk, audience_id) for pk, audience_id in rows.values_list("id", "audience")]
        Tombstone.objects.bulk_create(tombstones, store.BATCH)
        _record(actor, audit.Action.DELETED, document)
        rows.delete()


def _deletable(actor: Actor, document: Document) -> QuerySet[Document]:
    return (access.documents(actor) | access.stranded(actor)[0]).filter(Q(pk=document.pk) | Q(parent=document))


def _record_change(
    actor: Actor, old: Document, audience: Audience, placement: Placement, *, is_replaced: bool = False
) -> None:
    changes = {"content": audit.Change("hidden", "hidden")} if is_replaced else {}
    if placement.metadata not in (None, old.metadata):
        changes["metadata"] = audit.Change("hidden", "hidden")
    if audience.collection != old.collection:
        changes["collection"] = audit.Change(old.collection, audience.collection)
    if audience.rule != old.audience.rule:
        changes["readers"] = audit.Change(audiences.describe(old.audience), audiences.describe(audience))
    if changes:
        _record(actor, audit.Action.CHANGED, old, **changes)


def _record(actor: Actor, action: audit.Action, document: Document, **details: object) -> None:
    """Add to the audit log. Admins read it, and need not be a document's readers, so it gives only the id."""
    audit.record(actor, action, "document", document, name=str(document.pk), **details)


def _get_or_create(actor: Actor, source: str, collection: str | None) -> tuple[Document, bool]:
    if document := find(actor, source, collection):
        if not (actor.holds(OPERATOR) or actor.is_user(document.added_by_id)):
            raise Forbidden(f'you need the role operator to replace "{source}", which someone else added')
        _require_readable(actor, document)
        return document, False
    collection = collection or DEFAULT_COLLECTION
    collections.require_spelling(actor.tenant, collection)
    where: dict[str, Any] = {"tenant": actor.tenant, "collection": collection, "source": source}
    if Document.objects.filter(**where).exists():
        raise Conflict(f'the source "{source}" is taken by a document that you may not read; give it another name')
    return Document(**where, added_by=actor.user), True


def _set_metadata(actor: Actor, document: Document, placement: Placement, *, only_narrows: bool = False) -> None:
    if placement.metadata is not None:
        ids = list(_with_records(actor, document).values_list("id", flat=True))
        metadata.save(ids, placement.metadata, only_narrows=only_narrows)
        document.metadata = placement.metadata


def _move(actor: Actor, index: Index, document: Document, collection: str) -> None:
    """Move a document and its records to another collection. Each passage keeps its readers and its vector."""
    rows = _with_records(actor, document)
    if document.parent_id:
        raise Conflict(f'"{document}" is a record of a JSON Lines file, and moves only with that file')
    if Job.objects.filter(document__in=rows).exists():
        raise Conflict(f'"{document}" is being indexed; move it when it is ready')
    there = Document.objects.filter(tenant=actor.tenant, collection=collection)
    if taken := there.filter(source__in=rows.values("source")).first():
        raise Conflict(f'the collection "{collection}" has a document "{taken}" already')
    passages = Passage.objects.filter(document__in=rows)
    in_use = {*rows.values_list("audience", flat=True), *passages.values_list("audience", flat=True).distinct()}
    for old in Audience.objects.filter(pk__in=in_use):
        new = audiences.get_or_create(actor.tenant, audiences.rule_of(old), collection)
        # The rows that the actor may see are found by their audiences, so those are read afresh after each move.
        moved = _with_records(actor, document)
        store.move(index, Passage.objects.filter(document__in=moved, audience=old), new)
        moved.filter(audience=old).update(audience=new, collection=collection, updated_at=timezone.now())
    Document.objects.filter(parent=document).exclude(collection=collection).update(parent=None)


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
        both = audiences.get_or_create(actor.tenant, audiences.all_of([audiences.rule_of(old), rule]), old.collection)
        store.move(index, passages.filter(audience=old), both)
    wider = [other for other in access.audiences_of(actor) if audiences.is_within(rule, audiences.rule_of(other))]
    affected.filter(parent=document, audience__in=wider).update(audience=audience, added_by=actor.user)
    if not audiences.is_within(rule, audiences.rule_of(document.audience)):
        document.title = document.digest = ""  # the title is part of the old text
