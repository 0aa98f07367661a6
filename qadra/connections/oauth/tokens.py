"""The tokens that a provider gave, and the table that holds them."""

import hashlib
import json
import time
from dataclasses import asdict, astuple, dataclass, field
from datetime import datetime
from typing import Any
from uuid import uuid4

from django.db.models import Q, QuerySet
from django.utils import timezone

from qadra.connections import store, urls
from qadra.connections.secrets import Credentials
from qadra.core import db, encryption
from qadra.core.models import Connection, OAuthToken


@dataclass(frozen=True, kw_only=True)
class Tokens:
    binding: str = field(repr=False)
    """What `binding_of` gave for the settings that these were got for."""
    access: str = field(default="", repr=False)
    refresh: str = field(default="", repr=False)
    previous: str = field(default="", repr=False)
    """The access token before this one. It may still work, so it is still redacted."""
    expires_at: float | None = None
    renew_at: float | None = None
    method: str = ""
    """The way of authenticating the client that the provider took."""

    @property
    def is_valid(self) -> bool:
        return bool(self.access) and (self.expires_at is None or time.time() < self.expires_at)

    @property
    def is_fresh(self) -> bool:
        return bool(self.access) and (self.renew_at is None or time.time() < self.renew_at)

    def secrets(self) -> tuple[str, ...]:
        return self.access, self.refresh, self.previous


@dataclass(frozen=True)
class Stored:
    """A connection's row as it was read, and the tokens in it."""

    row: OAuthToken
    tokens: Tokens

    @property
    def is_claimed(self) -> bool:
        return self.row.claimed_until is not None and timezone.now() < self.row.claimed_until

    def claim(self, until: datetime) -> bool:
        """Become the one process that renews these tokens, unless another is, or they have been replaced."""
        is_free = Q(claimed_until=None) | Q(claimed_until__lte=timezone.now())
        with db.one_write():
            return bool(self._unchanged().filter(is_free, is_revoked=False).update(claimed_until=until))

    def release(self, until: datetime, error: str, *, is_revoked: bool) -> None:
        """End a claim whose renewal failed."""
        with db.one_write():
            self._unchanged().filter(claimed_until=until).update(claimed_until=None, error=error, is_revoked=is_revoked)

    def replace(self, tokens: Tokens) -> None:
        """Store renewed tokens. This needs no claim: if it lapsed, these are still the only ones that work."""
        with db.one_write():
            self._unchanged().update(**_columns(tokens))

    def _unchanged(self) -> QuerySet[OAuthToken]:
        return OAuthToken.objects.filter(pk=self.row.pk, version=self.row.version)


def binding_of(credentials: Credentials) -> str:
    """Return a digest of the OAuth settings and the origin. Tokens are used with no others."""
    settings = [urls.origin(credentials.url), credentials.oauth and astuple(credentials.oauth)]
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()


def read(connection: Connection, binding: str) -> Stored | None:
    """Return the tokens for these settings. An unsaved connection has those of the one that it would replace."""
    if connection._state.adding:
        replaced = {"connection__tenant": connection.tenant_id, "connection__name": connection.name}
        row = OAuthToken.objects.filter(**replaced).first()
    else:
        row = db.fetch(OAuthToken, connection.pk)
    if row is None:
        return None
    tokens = Tokens(**json.loads(encryption.decrypt(row.secret, of=f'the token of the connection "{connection}"')))
    return Stored(row, tokens) if tokens.binding == binding else None


def read_or_add(connection: Connection, binding: str) -> Stored | None:
    """As `read`, but add a row with no tokens for processes to claim. None: no saved connection has these settings."""
    if stored := read(connection, binding):
        return stored
    with db.writing():
        if not is_saved(connection, binding, lock=True):
            return None
        if not read(connection, binding):
            put(connection, Tokens(binding=binding))
        return read(connection, binding)


def is_saved(connection: Connection, binding: str, *, lock: bool = False) -> bool:
    """Return whether a connection is saved with these settings. With `lock`, it stays so until the transaction ends."""
    rows = Connection.objects.filter(pk=connection.pk)
    saved = (rows.select_for_update(no_key=True) if lock else rows).first()
    return saved is not None and binding_of(store.credentials(saved)) == binding


def put(connection: Connection, tokens: Tokens, **columns: Any) -> None:
    """Store a connection's first tokens, in place of any others. Lock the connection first."""
    OAuthToken.objects.update_or_create(connection_id=connection.pk, defaults=_columns(tokens) | columns)


def drop_outdated(connection: Connection, **_: Any) -> None:
    """Delete a saved connection's tokens if they were got for other settings, or if no key opens them."""
    if (row := db.fetch(OAuthToken, connection.pk)) is None:
        return
    try:
        if read(connection, binding_of(store.credentials(connection))):
            return
    except encryption.UnreadableSecret:
        pass
    with db.one_write():
        OAuthToken.objects.filter(pk=row.pk, version=row.version).delete()


def _columns(tokens: Tokens) -> dict[str, Any]:
    secret = encryption.encrypt(json.dumps(asdict(tokens)))
    return {"secret": secret, "version": uuid4(), "claimed_until": None, "is_revoked": False, "error": ""}
