"""A tenant's outgoing webhooks and its record of deliveries, both of which are for admins."""

import secrets
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError
from django.db.models import QuerySet

from flows.notices.models import Delivery, DeliveryStatus, Hook, Topic
from flows.notices.schemas import AddedHook, HookChanges, NewHook
from qadra.core import db, encryption
from qadra.core.actors import ADMIN, Actor, check_roles
from qadra.core.dependents import Dependents
from qadra.core.errors import Conflict, Invalid

MAX_PER_TENANT = 50


def hooks(actor: Actor) -> QuerySet[Hook]:
    actor.require(ADMIN, to="manage notices")
    return Hook.objects.filter(tenant=actor.tenant)


def hook(actor: Actor, hook_id: UUID) -> Hook:
    return db.one(hooks(actor).filter(pk=hook_id), "webhook")


def deliveries(actor: Actor) -> QuerySet[Delivery]:
    actor.require(ADMIN, to="manage notices")
    return Delivery.objects.filter(notice__tenant=actor.tenant).select_related("notice", "hook", "user")


def add(actor: Actor, data: NewHook) -> AddedHook:
    if hooks(actor).count() >= MAX_PER_TENANT:
        raise Conflict(f"a tenant may have {MAX_PER_TENANT} outgoing webhooks at most")
    if not settings.QADRA_URL:
        raise Invalid("a notice links to its form, so set QADRA_URL first, to the address at which people open Qadra")
    secret = secrets.token_urlsafe(32)
    new = Hook(tenant=actor.tenant, secret=encryption.encrypt(secret))
    try:
        _save(new, data.model_dump())
    except IntegrityError:
        raise Conflict(f'there is a webhook "{data.name}" already') from None
    return AddedHook.model_validate(new).model_copy(update={"signing_secret": secret})


def update(actor: Actor, hook_id: UUID, data: HookChanges) -> Hook:
    _save(changed := hook(actor, hook_id), data.model_dump(exclude_unset=True))
    return changed


def remove(actor: Actor, hook_id: UUID) -> None:
    with db.writing():
        hook(actor, hook_id).delete()


def dependents(row: Hook) -> Iterator[Dependents]:
    unsent = Delivery.objects.filter(hook=row, status=DeliveryStatus.PENDING)
    yield Dependents(effect="Notices that wait to be sent to it, and never will be", count=unsent.count())


def _save(row: Hook, fields: dict[str, Any]) -> None:
    if "url" in fields:
        fields |= {"host": _host(fields["url"]), "url": encryption.encrypt(fields["url"])}
    for name, value in fields.items():
        setattr(row, name, value)
    row.on = [topic for topic in Topic.values if topic in row.on]
    check_roles(filter(None, [row.role]))
    if row.with_text and not row.role:
        if Topic.WAITING not in row.on:
            raise Invalid("a webhook that hears of failures gets their causes anyway, so leave out with_text")
        raise Invalid("what is asked is only for those who can act on it, so a webhook with text needs a role")
    with db.writing():
        row.save()


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise Invalid("the URL must start with http:// or https://, and name a host")
