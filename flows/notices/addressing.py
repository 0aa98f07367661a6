"""Turning new notices into deliveries, one for each person and webhook that is to hear of them."""

import logging
from collections import defaultdict
from functools import cache
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User

from flows.notices import digests, recipients, sending
from flows.notices.models import Delivery, DeliveryStatus, Hook, Notice, NoticeEvent, Topic
from qadra.core import db, periodic
from qadra.core.models import Tenant

log = logging.getLogger(__name__)

BATCH = 200
"""How many notices of each event one turn takes, so that a storm of one delays no other."""


def address_new() -> bool:
    by_tenant: dict[UUID, list[Notice]] = defaultdict(list)
    for event in NoticeEvent:
        for notice in Notice.objects.filter(is_addressed=False, event=event).order_by("created_at")[:BATCH]:
            by_tenant[notice.tenant_id].append(notice)
    for tenant_id, notices in by_tenant.items():
        _address(tenant_id, notices)
        periodic.run_soon(sending.send_due)
    return bool(by_tenant)


def _address(tenant_id: UUID, notices: list[Notice]) -> None:
    owners = cache(recipients.for_failure)
    waits = recipients.for_waits(tenant_id, [notice for notice in notices if notice.event != NoticeEvent.FAILURE])
    people = {
        notice.id: waits[notice.id] if notice.id in waits else owners(tenant_id, notice.flow_id, notice.starter_id)
        for notice in notices
    }
    with db.writing():
        # The tenant's lock makes workers take turns, so each sees what the last has sent at once or gathered.
        list(Tenant.objects.select_for_update(no_key=True).filter(pk=tenant_id).values_list("pk"))
        unclaimed = set(Notice.objects.filter(pk__in=people, is_addressed=False).values_list("pk", flat=True))
        claimed = [notice for notice in notices if notice.id in unclaimed]
        hooks, deliveries = list(Hook.objects.filter(tenant=tenant_id)), []
        for notice in claimed:
            notice.is_addressed, notice.people = True, [user.username for user in people[notice.id] or ()]
            deliveries += _deliveries(notice, people[notice.id], hooks)
        Notice.objects.bulk_update(claimed, ["is_addressed", "people"])
        digests.plan([delivery for delivery in deliveries if delivery.status == DeliveryStatus.PENDING])
        Delivery.objects.bulk_create(deliveries)
    unheard = {delivery.notice.title for delivery in deliveries if not (delivery.hook or delivery.user)}
    for name in sorted(unheard):
        log.warning('the flow "%s" failed, and nobody could be told; see `qadra notice log`', name)


def _deliveries(notice: Notice, people: list[User] | None, hooks: list[Hook]) -> list[Delivery]:
    deliveries = [Delivery(notice=notice, hook=hook) for hook in hooks if _hears(hook, notice)]
    deliveries += [Delivery(notice=notice, user=user) for user in people or () if user.email and settings.EMAIL_HOST]
    if deliveries or people is None or notice.event != NoticeEvent.FAILURE:
        return deliveries
    why = "no owner, admin or operator has an email address" if settings.EMAIL_HOST else "no mail server is set"
    return [Delivery(notice=notice, status=DeliveryStatus.DROPPED, error=f"no webhook hears of failures, and {why}")]


def _hears(hook: Hook, notice: Notice) -> bool:
    if notice.event == NoticeEvent.FAILURE:
        return Topic.FAILURE in hook.on
    return Topic.WAITING in hook.on and hook.role in ("", notice.role)
