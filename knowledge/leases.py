"""Holding a job.

A job is claimed by a conditional UPDATE and held by a lease. Every write checks the claim, so after a crash another
worker takes over, and one that was only slow can store nothing.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from knowledge.index import store
from knowledge.models import Document, Index, Job
from qadra.core import db


class Lost(Exception):
    """The job was replaced, deleted or taken over."""


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=2 * settings.QADRA_LEASE_SECONDS)


def held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, claims=job.claims)


@contextmanager
def fenced(job: Job) -> Iterator[tuple[Index, Document]]:
    """A transaction in which the job is still this caller's, with its document as it stands now."""
    with store.locked(job.document.tenant) as index:
        if not held(job).update(due=lease_end()):
            raise Lost
        yield index, Document.objects.get(pk=job.document_id)


@contextmanager
def leased(job: Job) -> Iterator[None]:
    """Renews the lease from a thread, because one call to a parser or a model can outlast it."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(settings.QADRA_LEASE_SECONDS / 2):
            with suppress(Error), db.one_write():
                held(job).update(due=lease_end())
            connection.close()

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
