"""Authentication by an `Authorization: Bearer` header, for the API, the WebSocket, MCP and /metrics."""

from django.conf import settings

from qadra.core import provisioning, tokens
from qadra.core.actors import Actor
from qadra.core.errors import QadraError, Unauthenticated
from qadra.web.middleware import ratelimit


def authenticate(authorization: str) -> Actor:
    """Whom the value of an `Authorization` header stands for, by a token of Qadra's or a JWT of the provider's."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("send `Authorization: Bearer …`")
    if settings.QADRA_OIDC_ISSUER and "." in secret:
        from qadra.web.accounts import oidc

        actor = provisioning.actor_for(oidc.verify(secret.strip()))
    else:
        actor = tokens.actor_of(secret.strip())
    ratelimit.recognise(authorization)
    return actor


def actor_for(authorization: str) -> Actor | None:
    """As `authenticate`, for a caller that gives no cause."""
    try:
        return authenticate(authorization)
    except QadraError:
        return None
