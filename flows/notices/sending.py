"""Sending the deliveries that are due. A worker that dies between sending and recording causes a repeat, not a loss."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from flows.notices import channels, recipients
from flows.notices.models import Delivery, DeliveryStatus
from qadra.core import db
from qadra.core.errors import QadraError
from qadra.core.jobs import JobQueue

RETRY_SECONDS = (10, 60, 300, 1800, 3600, 4 * 3600, 8 * 3600, 12 * 3600)


class DeliveryQueue(JobQueue[Delivery]):
    attempts_field, at_once = "attempts", 8

    def lease(self) -> timedelta:
        return timedelta(minutes=3)

    def jobs(self) -> QuerySet[Delivery]:
        """Return deliveries with first attempts first, so that retries to a dead receiver do not hold up the rest."""
        return Delivery.objects.select_related("notice", "hook", "user").order_by("attempts", "due")

    def work(self, job: Delivery) -> None:
        try:
            status, error, due = *_send(job), None
        except QadraError as failure:
            due, error = _next_attempt(job, failure), failure.message
            status = DeliveryStatus.PENDING if due else DeliveryStatus.FAILED
        self.reschedule(job, due, status=status, error=error[:500])


send_due = DeliveryQueue().run_due


def _send(delivery: Delivery) -> tuple[DeliveryStatus, str]:
    notice = delivery.notice
    if delivery.attempts > len(RETRY_SECONDS) + 1:
        return DeliveryStatus.FAILED, "its last attempt was cut short"
    if not recipients.still_waits(notice, [delivery.user.username] if delivery.user else notice.people):
        return DeliveryStatus.DROPPED, "it no longer waits for them" if notice.people else "nobody could act on it"
    db.release()
    if delivery.hook:
        channels.post_notice(delivery.hook, notice, delivery.id)
    elif delivery.user:
        channels.email_notice(delivery.user, notice, delivery.id)
    return DeliveryStatus.SENT, ""


def _next_attempt(delivery: Delivery, failure: QadraError) -> datetime | None:
    if isinstance(failure, channels.PermanentlyUndelivered) or delivery.attempts > len(RETRY_SECONDS):
        return None
    due = timezone.now() + timedelta(seconds=RETRY_SECONDS[delivery.attempts - 1])
    return max(due, failure.retry_at or due)
