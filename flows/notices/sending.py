"""Sending the deliveries that are due. A worker that dies between sending and recording causes a repeat, not a loss."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from flows.notices import channels, recipients
from flows.notices.models import Delivery, DeliveryStatus
from qadra.core import db
from qadra.core.errors import QadraError

RETRY_SECONDS = (10, 60, 300, 1800, 3600, 4 * 3600, 8 * 3600, 12 * 3600)
LEASE = timedelta(minutes=3)
AT_ONCE = 8


def send_due() -> bool:
    # First attempts go first, so that the retries to a dead receiver do not hold up the rest.
    due = Delivery.objects.filter(due__lte=timezone.now()).order_by("attempts", "due")
    claimed = [each for each in due.select_related("notice", "hook", "user")[:AT_ONCE] if _claim(each)]
    db.release()
    if claimed:
        with ThreadPoolExecutor(len(claimed), thread_name_prefix="qadra-notice") as pool:
            list(pool.map(_attempt, claimed))
    return bool(claimed)


def _claim(delivery: Delivery) -> bool:
    unclaimed = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts, due=delivery.due)
    delivery.attempts += 1
    with db.one_write():
        return bool(unclaimed.update(attempts=delivery.attempts, due=timezone.now() + LEASE))


def _attempt(delivery: Delivery) -> None:
    try:
        status, error = _send(delivery)
        due = timezone.now() + timedelta(seconds=RETRY_SECONDS[delivery.attempts - 1]) if status == "pending" else None
        with db.one_write():
            ours = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts)
            ours.update(status=status, error=error[:500], due=due)
    finally:
        connection.close()


def _send(delivery: Delivery) -> tuple[DeliveryStatus, str]:
    notice = delivery.notice
    if delivery.attempts > len(RETRY_SECONDS) + 1:
        return DeliveryStatus.FAILED, "its last attempt was cut short"
    if not recipients.still_waits(notice, [delivery.user.username] if delivery.user else notice.people):
        return DeliveryStatus.DROPPED, "it no longer waits for them" if notice.people else "nobody could act on it"
    db.release()
    try:
        if delivery.hook:
            channels.post_notice(delivery.hook, notice, delivery.id)
        elif delivery.user:
            channels.email_notice(delivery.user, notice, delivery.id)
    except QadraError as error:
        is_final = isinstance(error, channels.PermanentlyUndelivered) or delivery.attempts > len(RETRY_SECONDS)
        return DeliveryStatus.FAILED if is_final else DeliveryStatus.PENDING, error.message
    return DeliveryStatus.SENT, ""
