"""Creating notices. Each is one row, written in the transaction of its inbox item. A worker makes its deliveries."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from flows.models import Question
from flows.notices import recipients, sending
from flows.notices.models import Delivery, DeliveryStatus, Hook, Notice
from qadra.core import db, periodic

RETENTION = timedelta(days=7)
MAX_TEXT_LENGTH = 2000
MAX_EMAILS_PER_EXECUTION = 10
"""The limit on emails to one person in an hour. A Map can open thousands of questions at once."""


def announce(id: UUID, *, tenant_id: UUID, kind: str, title: str, text: str, role: str, **fields: Any) -> None:
    """Tell those who can act on the inbox's item with this id. Call it in the transaction that makes the item.

    `title` may go to any of the tenant's webhooks, and `text` only to those who can act. `fields` are the notice's
    optional columns: `expires_at`, `starter_id` and `root_id`.
    """
    if settings.EMAIL_HOST or Hook.objects.filter(tenant=tenant_id).exists():
        text = text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"
        Notice.objects.create(id=id, tenant_id=tenant_id, kind=kind, title=title, text=text, role=role, **fields)


def announce_question(question: Question, **_: Any) -> None:
    if question.kind == "budget":  # admins are told once of the budget, and not of each step that it stops
        return
    announce(
        question.id,
        tenant_id=question.tenant_id,
        kind=question.kind,
        title=question.execution.flow_name,
        text=question.prompt,
        role=question.role,
        expires_at=question.expires_at,
        starter_id=question.execution.started_by_id,
        root_id=question.root_id,
    )


def address_new() -> bool:
    new = Notice.objects.filter(is_addressed=False)
    batch = list(new.order_by("created_at")[:20])
    for notice in batch:
        people = [member.user for member in recipients.for_notice(notice)]
        with db.writing():
            if new.filter(pk=notice.pk).update(is_addressed=True, people=[user.username for user in people]):
                hooks = Hook.objects.filter(tenant=notice.tenant_id, role__in={"", notice.role})
                targets: list[dict[str, Any]] = [{"hook": hook} for hook in hooks]
                targets += [{"user": user} for user in people if user.email and settings.EMAIL_HOST]
                Delivery.objects.bulk_create(_delivery(notice, target) for target in targets)
        periodic.run_soon(sending.send_due)
    return bool(batch)


def delete_old() -> bool:
    old = Notice.objects.filter(created_at__lt=timezone.now() - RETENTION, is_addressed=True)
    return db.delete_batch(old.exclude(deliveries__status=DeliveryStatus.PENDING))


def _delivery(notice: Notice, target: dict[str, Any]) -> Delivery:
    now = timezone.now()
    if notice.root_id and "user" in target:
        emails = Delivery.objects.filter(status__in=[DeliveryStatus.PENDING, DeliveryStatus.SENT], **target)
        recent = emails.filter(notice__root_id=notice.root_id, created_at__gt=now - timedelta(hours=1))
        if recent.count() >= MAX_EMAILS_PER_EXECUTION:
            reason = f"they have had {MAX_EMAILS_PER_EXECUTION} emails about this execution within an hour"
            return Delivery(notice=notice, status=DeliveryStatus.DROPPED, error=reason, **target)
    return Delivery(notice=notice, due=now, **target)
