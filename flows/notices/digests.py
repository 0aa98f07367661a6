"""Deciding whether a delivery is sent at once, or is gathered with others into one message, a digest.

A series is what one recipient hears of one thing: a tenant's failures, or what waits in one execution. Its first
messages go at once. The next becomes a digest, which is due a window after the last message, and carries every
delivery that joins it until a worker claims it.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from flows.notices import channels
from flows.notices.models import Delivery, NoticeEvent

WAITS_AT_ONCE = 10
"""How many of an execution's waits, and how many reminders of them, one recipient hears of singly in an hour."""


@dataclass(frozen=True)
class Series:
    name: str
    at_once: int
    """How many messages may be sent singly within `period`."""
    period: timedelta


def plan(deliveries: list[Delivery]) -> None:
    """Give each of a tenant's unsaved deliveries its due time, or its digest. Save them under the tenant's lock."""
    by_series: dict[Series, list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        if series := _series(delivery):
            by_series[series].append(delivery)
        else:
            delivery.due = timezone.now()
    for series, of_series in by_series.items():
        _plan(series, of_series)


def _window() -> timedelta:
    return timedelta(seconds=settings.QADRA_DIGEST_SECONDS)


def _series(delivery: Delivery) -> Series | None:
    notice, recipient = delivery.notice, delivery.hook_id or delivery.user_id
    if notice.event == NoticeEvent.FAILURE:
        return Series(f"{notice.event} {notice.tenant_id} {recipient}", 1, _window())
    # A program that is told of each wait may count on that.
    is_for_program = notice.event == NoticeEvent.WAITING and delivery.hook and channels.takes_json(delivery.hook)
    if notice.root_id is None or is_for_program:
        return None
    return Series(f"{notice.event} {notice.root_id} {recipient}", WAITS_AT_ONCE, timedelta(hours=1))


def _plan(series: Series, deliveries: list[Delivery]) -> None:
    now, messages = timezone.now(), Delivery.objects.filter(series=series.name, planned_at__isnull=False)
    # A claim counts an attempt, and waits for this lock. So whoever sends the digest sees all that has joined it.
    unclaimed = messages.filter(digest__isnull=False, attempts=0).select_for_update(no_key=True)
    digest_id = unclaimed.values_list("pk", flat=True).first()
    recent = messages.filter(planned_at__gt=now - series.period).values_list("planned_at", flat=True)
    times = [at for at in recent if at]
    for delivery in deliveries:
        if digest_id is None:
            due = now
            if len(times) >= series.at_once:
                digest_id, due = delivery.id, max(now, max(times) + _window())
            delivery.series, delivery.planned_at, delivery.due = series.name, due, due
            times.append(due)
        delivery.digest_id = digest_id
