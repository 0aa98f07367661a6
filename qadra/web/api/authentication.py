"""Authentication of API requests, by bearer token or by session. Either leaves an `Actor` in `request.auth`."""

from typing import Any

from django.conf import settings
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.request import Request

from qadra.core.actors import Actor
from qadra.web.accounts import bearer, sessions
from qadra.web.accounts.recheck import Recheck


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Actor] | None:
        header = request.headers.get("Authorization", "")
        if not header.lower().startswith("bearer"):
            return None  # a proxy's own Basic credentials must not hide the session
        actor = bearer.authenticate(header)
        return actor.user, actor

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class MemberSessionAuthentication(SessionAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Actor] | None:
        signed_in = super().authenticate(request)
        return (signed_in[0], sessions.actor_for(signed_in[0], request.session)) if signed_in else None

    def enforce_csrf(self, request: Request) -> None:
        """Accept our own Origin in place of a CSRF token, which scripts cannot read. No other site can send it."""
        trusted_origins = (f"{request.scheme}://{request.get_host()}", *settings.CSRF_TRUSTED_ORIGINS)
        if request.headers.get("Origin") not in trusted_origins:
            super().enforce_csrf(request)


def recheck_for(request: Request, actor: Actor) -> Recheck:
    if isinstance(request.successful_authenticator, BearerAuthentication):
        return Recheck.of_bearer(actor, request.headers["Authorization"])
    return Recheck.of_session(actor, request.session.session_key)
