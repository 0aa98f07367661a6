"""Running indexing jobs: read the content, cut it into passages, embed them, and swap them in."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from flows.files.text import UnreadableFile
from knowledge import metadata, readers, vectors
from knowledge.index import chunking, store, words
from knowledge.models import Document, Index, Job, Passage
from knowledge.readers import ExtractedText
from qadra.core import db, fairness, jsonvalues, periodic, storage
from qadra.core.errors import QadraError
from qadra.core.jobs import JobQueue

MAX_CLAIMS = 3
"""A job is given up after this many claims, since its file may be what kills the worker."""
RECORDS_PER_BATCH = 64
MAX_PROBLEMS = 20
TENANTS_AT_ONCE = 3

OnProgress = Callable[[float], None]
"""A callback that takes the fraction of the job that is done."""


@dataclass
class IndexingReport:
    indexed: int = 0
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)
    warning: str | None = None
    omissions: list[str] = field(default_factory=list)
    """What the files show that was not indexed."""

    def __iadd__(self, other: "IndexingReport") -> "IndexingReport":
        self.indexed += other.indexed
        self.unchanged += other.unchanged
        self.problems += other.problems
        self.omissions += other.omissions
        self.warning = other.warning or self.warning
        return self


class _Stopping(Exception):
    """The worker is stopping, and hands its job back."""


class _ClaimLost(Exception):
    """The job was replaced, deleted or taken over."""


class IndexingQueue(JobQueue[Job]):
    """A worker runs `TENANTS_AT_ONCE` threads of it, and gives a tenant one of them."""

    attempts_field = "claims"

    def __init__(self) -> None:
        self._busy: set[UUID] = set()
        self._choosing = threading.Lock()

    def run_due(self) -> bool:
        with self._choosing:
            due = self.jobs().filter(due__lte=timezone.now()).exclude(document__tenant__in=list(self._busy))
            if (job := due.select_related("document").first()) is None:
                return False
            self._busy.add(tenant_id := job.document.tenant_id)
        try:
            with fairness.within(fairness.Share(tenant_id)):
                return self._attempt(job)
        finally:
            self._busy.remove(tenant_id)

    def lease(self) -> timedelta:
        return timedelta(seconds=2 * settings.QADRA_LEASE_SECONDS)

    def jobs(self) -> QuerySet[Job]:
        return Job.objects.order_by("due")

    def work(self, job: Job) -> None:
        def raise_if_stopping(done: float) -> None:
            if periodic.stopping.is_set():
                raise _Stopping

        try:
            run_job(job, raise_if_stopping)
        except _Stopping:
            self.reschedule(job, timezone.now(), claims=job.claims - 1)


queue = IndexingQueue()


def run_job(job: Job, progress: OnProgress = lambda done: None) -> IndexingReport:
    """Run a job that the caller has claimed."""
    report = IndexingReport()
    with suppress(_ClaimLost, Document.DoesNotExist), queue.renewing(job):
        try:
            _Indexer(job, report, progress).run()
        except QadraError as error:
            report.problems.append(error.message)
            with _fenced(job) as (_, document):
                _finish(document, Document.Status.FAILED, "\n".join(report.problems[-MAX_PROBLEMS:]))
    return report


@contextmanager
def _fenced(job: Job, *, is_batch: bool = False) -> Iterator[tuple[Index, Document]]:
    """Open a transaction only if the caller still holds the job, so a worker that was merely slow stores nothing."""
    with store.locked(job.document.tenant, is_batch=is_batch) as index:
        if not queue.reschedule(job, queue.lease_end()):
            raise _ClaimLost
        yield index, Document.objects.get(pk=job.document_id)


@dataclass
class _NewPassages:
    """A document's new passages, yet to be stored."""

    source: str
    title: str
    digest: str
    passages: list[Passage]


class _Indexer:
    def __init__(self, job: Job, report: IndexingReport, progress: OnProgress) -> None:
        self._job, self._report, self._progress = job, report, progress
        self._name, self._tenant = job.document.source, job.document.tenant

    def run(self) -> None:
        job = self._job
        if job.claims > MAX_CLAIMS:
            raise UnreadableFile(f"{self._name}: indexing it was cut short {MAX_CLAIMS} times; see the worker's log")
        with _fenced(job) as (_, document):
            document.status = Document.Status.INDEXING
            document.save()
        db.release()
        content = storage.load(job.path, self._name)
        if job.kind == readers.JSON_LINES:
            self._index_records(content)
            return
        extracted = readers.read(self._name, job.kind, content, job.encoding, lambda: self._progress(0))
        self._report.omissions += [f"{self._name}: {warning}" for warning in extracted.warnings]
        digest = "" if readers.awaits_ocr(extracted) else job.digest  # so that adding it again reads it again
        draft = _new_passages(self._name, job.title or extracted.title, extracted, digest)
        values = self._embed([draft], self._progress)
        is_long = store.is_long(max(len(draft.passages), Passage.objects.filter(document=job.document_id).count()))
        if is_long:
            self._swap_in_batches(draft, values)
        with _fenced(job) as (index, document):
            self._swap(index, [(document, draft)], values, are_stored=is_long)
            metadata.save([document.id], document.metadata)
            notes = [*self._report.omissions[:MAX_PROBLEMS], *filter(None, [self._report.warning])]
            _finish(document, Document.Status.READY, "\n".join(notes))

    def _index_records(self, content: bytes) -> None:
        report = self._report
        found: list[tuple[str, ExtractedText]] = []
        for record in readers.records(self._name, content, self._job.encoding):
            if isinstance(record, UnreadableFile):
                report.problems.append(record.message)
                if len(report.problems) >= MAX_PROBLEMS and not found:
                    break
            else:
                found.append(record)
        if not found:
            raise UnreadableFile(f"{self._name}: it holds no record with text")
        for start in range(0, len(found), RECORDS_PER_BATCH):
            self._progress(start / len(found))
            self._index_batch(found[start : start + RECORDS_PER_BATCH])
        with _fenced(self._job) as (_, file):
            store.remove(Passage.objects.filter(document=file))
            metadata.save([file.id], file.metadata)
            file.digest = ""  # each record has its own, since another file may replace it
            file.title, file.passages = self._job.title, Passage.objects.filter(document__parent=file).count()
            notes = [*report.problems[:MAX_PROBLEMS], *filter(None, [report.warning])]
            _finish(file, Document.Status.READY, "\n".join(notes))

    def _index_batch(self, records: Sequence[tuple[str, ExtractedText]]) -> None:
        collection, sources = self._job.document.collection, [source for source, _ in records]
        known = Document.objects.filter(tenant=self._tenant, collection=collection, source__in=sources)
        digests = dict(known.values_list("source", "digest"))
        drafts = []
        for source, extracted in records:
            digest = hashlib.sha256(jsonvalues.dumps([extracted.title, extracted.text]).encode()).hexdigest()
            if digests.get(source) != digest:
                drafts.append(_new_passages(source, extracted.title, extracted, digest))
        values = self._embed(drafts, lambda done: None)
        with _fenced(self._job) as (index, file):
            existing = {document.source: document for document in known.all()}
            fresh, unchanged, changed = {draft.source: draft for draft in drafts}, [], []
            for source, _ in records:
                record = existing.get(source) or _new_record(file, source)
                if not self._may_replace(file, record):
                    self._report.problems.append(f'{self._name}: the id "{source}" is taken by another document')
                elif source in fresh:
                    # A restricted file's text must not inherit the readers of another's record with the same id.
                    if self._job.sets_readers or (record.parent_id != file.id and file.audience.rule):
                        record.audience_id = file.audience_id
                    record.parent, record.added_by_id = file, file.added_by_id
                    record.status, record.message = Document.Status.READY, ""
                    changed.append((record, fresh[source]))
                else:
                    unchanged.append(record.id)
            Job.objects.filter(document__in=[record.id for record, _ in changed]).delete()
            self._swap(index, changed, values)
            if file.metadata:
                metadata.save([*unchanged, *(record.id for record, _ in changed)], file.metadata)
            if self._job.sets_readers:
                store.move(index, Passage.objects.filter(document__in=unchanged), file.audience)
                Document.objects.filter(pk__in=unchanged).update(audience=file.audience, parent=file)
        self._report.unchanged += len(unchanged)

    def _may_replace(self, file: Document, record: Document) -> bool:
        if record == file:
            return False
        allowed = self._job.may_replace
        return allowed is None or record.audience_id in allowed or record.added_by_id == file.added_by_id

    def _embed(self, drafts: Sequence[_NewPassages], progress: OnProgress) -> dict[int, bytes]:
        """Return each passage's vector, keyed by `id(passage)`. If the model fails, the report gets a warning."""
        pairs = [(draft.title, passage) for draft in drafts for passage in draft.passages]
        if self._report.warning or not pairs:
            return {}
        values, self._report.warning = vectors.try_embed(self._tenant, pairs, progress)
        return {id(passage): value for (_, passage), value in zip(pairs, values, strict=False)}

    def _swap(
        self,
        index: Index,
        changed: Sequence[tuple[Document, _NewPassages]],
        values: dict[int, bytes],
        *,
        are_stored: bool = False,
    ) -> None:
        if not are_stored:
            store.remove(Passage.objects.filter(document__in=[document.id for document, _ in changed]))
            self._add(index, [(document, passage) for document, draft in changed for passage in draft.passages], values)
        for document, draft in changed:
            document.title, document.digest, document.passages = draft.title, draft.digest, len(draft.passages)
            document.save()
        self._report.indexed += len(changed)

    def _swap_in_batches(self, draft: _NewPassages, values: dict[int, bytes]) -> None:
        """Replace a document's passages in short transactions. Searches meanwhile find only part of it."""
        has_more = True
        while has_more:
            with _fenced(self._job, is_batch=True) as (_, document):
                has_more = store.remove_batch([document.id])
        for start in range(0, len(draft.passages), store.SHORT_BATCH):
            with _fenced(self._job, is_batch=True) as (index, document):
                some = draft.passages[start : start + store.SHORT_BATCH]
                self._add(index, [(document, passage) for passage in some], values)

    def _add(self, index: Index, placed: Sequence[tuple[Document, Passage]], values: dict[int, bytes]) -> None:
        for document, passage in placed:
            passage.document, passage.audience_id = document, document.audience_id
        store.add([passage for _, passage in placed])
        if embedded := [(passage, values[id(passage)]) for _, passage in placed if id(passage) in values]:
            self._report.warning = vectors.save(index, embedded)


def _new_passages(source: str, title: str, extracted: ExtractedText, digest: str) -> _NewPassages:
    heading = words.of_text(title or source)
    passages = [
        Passage(page=number, text=text, terms=" ".join(heading + words.of_text(text)))
        for number, page in extracted.pages
        for text in chunking.passages(page)
    ]
    return _NewPassages(source, title, digest, passages)


def _new_record(file: Document, source: str) -> Document:
    shared = {"collection": file.collection, "audience": file.audience, "added_by_id": file.added_by_id}
    return Document(tenant_id=file.tenant_id, source=source, **shared)


def _finish(document: Document, status: str, message: str) -> None:
    document.status, document.message = status, jsonvalues.clean_text(message)
    document.save()
    Job.objects.filter(document=document).delete()
