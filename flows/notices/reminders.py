"""Making the reminders that are due. One is claimed in the transaction that writes it, so it is made exactly once."""

from contextlib import AbstractContextManager

from django.db.models import QuerySet

from flows.models import Question
from flows.notices import addressing, outbox
from flows.services import presenters
from qadra.core import db, periodic
from qadra.core.jobs import JobQueue


class ReminderQueue(JobQueue[Question]):
    due_field = "remind_at"

    def jobs(self) -> QuerySet[Question]:
        return Question.objects.filter(closed_at=None).order_by("remind_at").only("remind_at")

    def transaction(self, job: Question) -> AbstractContextManager[object]:
        return db.writing()

    def work(self, job: Question) -> None:
        """Remind of a question. It is read again now that its row is held, since it may just have been answered."""
        self.reschedule(job, None)
        if question := presenters.with_execution(Question.objects.filter(pk=job.pk, closed_at=None)).first():
            outbox.announce_reminder(question)

    def run_due(self) -> bool:
        if has_worked := super().run_due():
            periodic.run_soon(addressing.address_new)
        return has_worked


remind_due = ReminderQueue().run_due
