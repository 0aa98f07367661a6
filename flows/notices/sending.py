"""Sending the deliveries that are due. A worker that dies between sending and recording causes a repeat, not a loss."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from flows.notices import channels, failure_messages, recipients, wait_messages
from flows.notices.models import Delivery, DeliveryStatus, Notice, NoticeEvent
from qadra.core import db
from qadra.core.errors import QadraError
from qadra.core.jobs import JobQueue

RETRY_SECONDS = (10, 60, 300, 1800, 3600, 4 * 3600, 8 * 3600, 12 * 3600)


class DeliveryQueue(JobQueue[Delivery]):
    attempts_field, at_once, tenant_field = "attempts", 8, "notice__tenant"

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
        outcome = {"status": status, "error": error[:500]}
        with db.writing():
            if self.reschedule(job, due, **outcome) and job.digest_id and not due:
                job.gathered.update(**outcome)


send_due = DeliveryQueue().run_due


def _send(delivery: Delivery) -> tuple[DeliveryStatus, str]:
    """Send one notice, or a digest's. What each recipient may see, and what still waits, is decided now."""
    if delivery.attempts > len(RETRY_SECONDS) + 1:
        return DeliveryStatus.FAILED, "its last attempt was cut short"
    notices, hook, user = [delivery.notice], delivery.hook, delivery.user
    if delivery.digest_id:
        notices = list(Notice.objects.filter(deliveries__digest=delivery).order_by("created_at"))
    names = {user.username} if user else {name for notice in notices for name in notice.people}
    people = recipients.actors(delivery.notice.tenant_id, names)
    is_failure = delivery.notice.event == NoticeEvent.FAILURE
    if not is_failure and not (notices := recipients.still_waiting(notices, people)):
        return DeliveryStatus.DROPPED, "it no longer waits for them" if names else "nobody could act on it"
    messages = failure_messages if is_failure else wait_messages
    if hook:
        channels.post(hook, messages.post(hook, notices), delivery.id)
    elif user and people:
        channels.email(user.email, messages.email(people[0], notices), delivery.id)
    else:
        return DeliveryStatus.DROPPED, "they are no longer a member"
    return DeliveryStatus.SENT, ""


def _next_attempt(delivery: Delivery, failure: QadraError) -> datetime | None:
    if isinstance(failure, channels.PermanentlyUndelivered) or delivery.attempts > len(RETRY_SECONDS):
        return None
    due = timezone.now() + timedelta(seconds=RETRY_SECONDS[delivery.attempts - 1])
    return max(due, failure.retry_at or due)
