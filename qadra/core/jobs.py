"""Background jobs outside the engine: notices to send, documents to index, schedules to fire, MCP tools to list.

A job is a row with a due time. A worker claims it with one conditional UPDATE, which moves that time to the end of a
lease. If the worker dies or the job raises, the lease lapses, and the next claim is the retry.
"""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.db import Error, connection
from django.db.models import F, Model, QuerySet
from django.utils import timezone

from qadra.core import db, periodic
from qadra.core.errors import NotFound

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Model)


class JobQueue(Generic[M]):
    """A table of jobs. Subclass it with `jobs` and `work`, and give `run_due` to `periodic.add`."""

    due_field = "due"
    attempts_field: str | None = None
    """A column that counts claims. With one, a worker whose job was claimed again can write nothing to it."""
    at_once: int | None = None
    """How many jobs one turn takes, to run side by side. By default it takes all that are due, one after another."""
    tenant_field: str | None = None
    """The path to a job's tenant. With it, a turn that is full also takes a job of each tenant that it left out."""

    def jobs(self) -> QuerySet[M]:
        """Return all the jobs, in the order in which they should run."""
        raise NotImplementedError

    def work(self, job: M) -> None:
        """Do a claimed job, and then delete or `reschedule` it."""
        raise NotImplementedError

    def leaves(self, job: M) -> bool:
        """Override this to leave a due job, unclaimed, for another worker."""
        return False

    def lease(self) -> timedelta:
        return timedelta(minutes=1)

    def transaction(self, job: M) -> AbstractContextManager[object]:
        """Override this to commit a job's claim and its work together, so that it happens exactly once."""
        return nullcontext()

    def run_due(self) -> bool:
        """Claim and do the jobs that are due. Returns whether it is worth looking again at once."""
        due = self.next_jobs(self.at_once)
        if not (self.at_once and due[1:]):
            return any(list(map(self._attempt, due)))
        db.release()
        with ThreadPoolExecutor(len(due), thread_name_prefix="qadra-job") as pool:
            return any(list(pool.map(self._attempt_on_thread, due)))

    def next_jobs(self, count: int | None) -> list[M]:
        due: QuerySet[Any] = self.jobs().filter(**{f"{self.due_field}__lte": timezone.now()})
        if not (self.tenant_field and count):
            return list(due[:count])
        due = due.annotate(of_tenant=F(self.tenant_field))
        chosen = list(due[:count])
        while count <= len(chosen) < 2 * count:
            if not (job := due.exclude(of_tenant__in={vars(job)["of_tenant"] for job in chosen}).first()):
                break
            chosen.append(job)
        return chosen

    def lease_end(self) -> datetime:
        return timezone.now() + self.lease()

    def reschedule(self, job: M, due: datetime | None, **changes: Any) -> bool:
        """Set when a claimed job is next due. Returns False, and changes nothing, if the claim has been lost."""
        with db.one_write(is_urgent=True):  # it may be a lease's renewal
            return bool(self._fenced(job).update(**{self.due_field: due}, **changes))

    @contextmanager
    def renewing(self, job: M) -> Iterator[None]:
        """Renew the lease from a thread, for work that can outlast it."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(self.lease().total_seconds() / 4):
                with periodic.surviving(f"the lease keeper of {type(self).__name__}"):
                    self.reschedule(job, self.lease_end())
            connection.close()

        renewer = threading.Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()

    def _fenced(self, job: M) -> QuerySet[M]:
        fence = {self.attempts_field: getattr(job, self.attempts_field)} if self.attempts_field else {}
        return type(job)._default_manager.filter(pk=job.pk, **fence)

    def _claim(self, job: M) -> bool:
        unclaimed = self._fenced(job).filter(**{self.due_field: getattr(job, self.due_field)})
        counted = {self.attempts_field: getattr(job, self.attempts_field) + 1} if self.attempts_field else {}
        vars(job).update(counted)
        with db.one_write():
            return bool(unclaimed.update(**{self.due_field: self.lease_end()}, **counted))

    def _attempt(self, job: M) -> bool:
        if periodic.stopping.is_set():
            return False
        try:
            if self.leaves(job):
                return False
            with self.transaction(job):
                if self._claim(job):
                    self.work(job)
        except NotFound:
            return False  # the job was deleted along with its owner
        except Error:
            raise
        except Exception:
            log.exception("the %s %s failed", job._meta.verbose_name, job.pk)  # the jobs behind it must still run
            return False
        return True

    def _attempt_on_thread(self, job: M) -> bool:
        with closing(connection):
            return self._attempt(job)
