"""Running indexing jobs: read the content, cut it into passages, embed them, and swap them in."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from flows.files.text import UnreadableFile
from knowledge import metadata, readers, vectors
from knowledge.index import chunking, store, words
from knowledge.models import Document, Index, Job, Passage
from knowledge.readers import ExtractedText
from qadra.core import db, jsonvalues, periodic, storage
from qadra.core.errors import QadraError
from qadra.core.jobs import JobQueue

MAX_CLAIMS = 3
"""A job is given up after this many claims, since its file may be what kills the worker."""
RECORDS_PER_BATCH = 64
MAX_PROBLEMS = 20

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
    attempts_field, at_once = "claims", 1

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
def _fenced(job: Job) -> Iterator[tuple[Index, Document]]:
    """Open a transaction only if the caller still holds the job, so a worker that was merely slow stores nothing."""
    with store.locked(job.document.tenant) as index:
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
        with _fenced(job) as (index, document):
            self._swap(index, [(document, draft)], values)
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

    def _swap(self, index: Index, changed: Sequence[tuple[Document, _NewPassages]], values: dict[int, bytes]) -> None:
        store.remove(Passage.objects.filter(document__in=[document.id for document, _ in changed]))
        for document, draft in changed:
            document.title, document.digest, document.passages = draft.title, draft.digest, len(draft.passages)
            document.save()
            for passage in draft.passages:
                passage.document, passage.audience_id = document, document.audience_id
        passages = [passage for _, draft in changed for passage in draft.passages]
        store.add(passages)
        if embedded := [(passage, values[id(passage)]) for passage in passages if id(passage) in values]:
            self._report.warning = vectors.save(index, embedded)
        self._report.indexed += len(changed)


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
