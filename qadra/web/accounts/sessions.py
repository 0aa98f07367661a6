"""Authentication by the session's cookie, for pages, the API and the WebSocket."""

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
from qadra.core.errors import Unauthenticated

_SIGNED_IN_AT = "signed_in_at"


@receiver(user_logged_in)
def _note_sign_in(request: HttpRequest, **_: Any) -> None:
    # Django keeps the key when the same user signs in again, which would renew every copy of the old cookie too.
    request.session.cycle_key()
    request.session[_SIGNED_IN_AT] = timezone.now().timestamp()


def signed_in_at(session: SessionBase) -> datetime:
    """Return when a session began. One from an earlier release does not say, and counts as older than any removal."""
    return datetime.fromtimestamp(session.get(_SIGNED_IN_AT, 0), UTC)


def actor_for(user: User, session: SessionBase) -> Actor:
    return members.actor_for(user, signed_in_at=signed_in_at(session))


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
