"""The access that a person grants to a connection: asking for it, keeping it, and giving it up."""

import secrets
import time
from dataclasses import dataclass, field

from django.dispatch import Signal
from django.utils import timezone

from qadra.connections import store
from qadra.connections.oauth import renewal, tokens
from qadra.core import audit, db
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Invalid
from qadra.core.models import Connection, OAuthToken

connected = Signal()
"""The signal that is sent, with `connection`, after a person has connected it."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What must be remembered while a person is at the provider."""

    state: str = field(repr=False)
    verifier: str = field(repr=False)
    binding: str = field(repr=False)
    redirect_uri: str
    began_at: float


def begin(connection: Connection, redirect_uri: str) -> tuple[str, Attempt]:
    """Return the provider's page to send a person to, and what `finish` will need."""
    from qadra.connections.oauth import provider  # Authlib and aiohttp are slow to import

    credentials = store.credentials(connection)
    if not (credentials.oauth and credentials.oauth.authorize_url):
        raise Invalid(f'the connection "{connection}" has no OAuth authorize URL, so there is nothing to connect')
    asked = {"state": secrets.token_urlsafe(32), "verifier": secrets.token_urlsafe(48), "redirect_uri": redirect_uri}
    attempt = Attempt(**asked, binding=tokens.binding_of(credentials), began_at=time.time())
    return provider.authorization_url(credentials.oauth, **asked), attempt


def finish(actor: Actor, connection: Connection, attempt: Attempt, code: str) -> tokens.Tokens:
    """Trade the provider's code for tokens, and keep them in place of any others. Call it outside a transaction."""
    from qadra.connections.oauth import provider

    credentials = store.credentials(connection)
    changed = Conflict(f'the settings of the connection "{connection}" changed meanwhile; press Connect again')
    if tokens.binding_of(credentials) != attempt.binding:
        raise changed
    db.release()
    endpoint = provider.TokenEndpoint(connection.name, credentials, time.monotonic() + renewal.REQUEST_SECONDS)
    given = endpoint.redeem(attempt.binding, code=code, redirect_uri=attempt.redirect_uri, verifier=attempt.verifier)
    with db.writing():
        if not tokens.is_saved(connection, attempt.binding, lock=True):
            raise changed
        tokens.put(connection, given, connected_by=actor.recorded_name, connected_at=timezone.now())
        audit.record(actor, audit.Action.CHANGED, "connection", connection, OAuth="connected")
    connected.send(Connection, connection=connection)
    return given


def disconnect(actor: Actor, connection: Connection) -> None:
    """Delete a connection's tokens. The provider is not told."""
    with db.writing():
        if OAuthToken.objects.filter(pk=connection.pk).delete()[0]:
            audit.record(actor, audit.Action.CHANGED, "connection", connection, OAuth="disconnected")
