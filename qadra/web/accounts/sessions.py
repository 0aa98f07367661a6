"""Authentication by the session's cookie, for pages, the API and the WebSocket."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in
from django.contrib.sessions.backends.base import SessionBase
from django.contrib.sessions.backends.db import SessionStore
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from qadra.core import members
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden, Unauthenticated
from qadra.core.models import Tenant

_SIGNED_IN_AT = "signed_in_at"
_LINKED_TENANT = "linked_tenant"


@receiver(user_logged_in)
def _note_sign_in(request: HttpRequest, **_: Any) -> None:
    # Django keeps the key when the same user signs in again, which would renew every copy of the old cookie too.
    request.session.cycle_key()
    request.session[_SIGNED_IN_AT] = timezone.now().timestamp()


def signed_in_at(session: SessionBase) -> datetime:
    """Return when a session began. One from an earlier release does not say, and counts as older than any removal."""
    return datetime.fromtimestamp(session.get(_SIGNED_IN_AT, 0), UTC)


def actor_for(user: User, session: SessionBase) -> Actor:
    """Return the user's actor in the tenant that a link took this session to, or else in the one that they chose."""
    if _LINKED_TENANT in session and (tenant := Tenant.objects.filter(pk=session[_LINKED_TENANT]).first()):
        with suppress(Forbidden):
            return members.actor_for(user, signed_in_at=signed_in_at(session), tenant=tenant)
    return members.actor_for(user, signed_in_at=signed_in_at(session))


def actors_in(tenants: Iterable[Tenant], user: User, session: SessionBase) -> Iterator[Actor]:
    """Yield the user's actor in each of these tenants that is open to the session."""
    for tenant in tenants:
        with suppress(Forbidden):
            yield members.actor_for(user, signed_in_at=signed_in_at(session), tenant=tenant)


def follow_link(session: SessionBase, tenant: Tenant) -> None:
    """Move one session to a tenant. Anyone can send a link, so it leaves the user's other devices where they are."""
    session[_LINKED_TENANT] = str(tenant.pk)


def switch(actor: Actor, session: SessionBase, tenant_name: str) -> Tenant:
    """Make a tenant the one that the user has chosen."""
    member = members.switch(actor, tenant_name, signed_in_at=signed_in_at(session))
    session.pop(_LINKED_TENANT, None)
    return member.tenant


def reauthenticate(actor: Actor, session_key: str | None) -> Actor:
    """Return a session's actor as it is now, in the same tenant even if the user has switched since."""
    assert actor.user
    if SESSION_KEY not in (session := SessionStore(session_key)):
        raise Unauthenticated("your session has ended")
    current = members.actor_for(actor.user, signed_in_at=signed_in_at(session), tenant=actor.tenant)
    assert current.user
    if current.user.password != actor.user.password:
        raise Unauthenticated("your password has changed")
    return current
