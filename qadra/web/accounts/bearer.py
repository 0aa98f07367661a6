"""Authentication by an `Authorization: Bearer` header, for the API, the WebSocket, MCP and /metrics."""

from django.conf import settings

from qadra.core import provisioning, tokens
from qadra.core.actors import Actor
from qadra.core.errors import QadraError, Unauthenticated
from qadra.web.middleware import ratelimit


def authenticate(authorization: str) -> Actor:
    """Return the actor for an `Authorization` header, which holds a Qadra token or the identity provider's JWT."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("send `Authorization: Bearer …`, from `qadra token create`")
    if settings.QADRA_OIDC_ISSUER and "." in secret:
        from qadra.web.accounts import oidc

        actor = provisioning.actor_for(oidc.verify(secret.strip()))
    else:
        actor = tokens.authenticate(secret.strip())
    ratelimit.recognise(authorization)
    return actor


def actor_for(authorization: str) -> Actor | None:
    """Return the actor as `authenticate` does, or None instead of raising."""
    try:
        return authenticate(authorization)
    except QadraError:
        return None
