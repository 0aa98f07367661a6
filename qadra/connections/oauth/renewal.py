"""Keeping a connection's token current, with one renewal for every caller in every process.

A provider that rotates refresh tokens revokes the grant if one is used twice. So the callers of one process share a
task, and processes compete for a claim on the tokens' row, which lasts longer than the request may. A claim is one
conditional UPDATE: no transaction or session is held while the provider answers.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar
from uuid import UUID

from django import db as django_db
from django.utils import timezone

from qadra.connections.oauth import tokens
from qadra.connections.oauth.errors import NotConnected, ProviderUnavailable
from qadra.connections.oauth.tokens import Stored, Tokens
from qadra.connections.secrets import Credentials
from qadra.core import db
from qadra.core.errors import QadraError
from qadra.core.models import Connection

if TYPE_CHECKING:
    from qadra.connections.oauth.provider import TokenEndpoint

REQUEST_SECONDS = 20
CLAIM_SECONDS = 30
"""It leaves time to store the reply, and for the clocks of two machines to differ."""
POLL_SECONDS = 0.1

T = TypeVar("T")

_renewals: dict[UUID, asyncio.Task[Tokens]] = {}
"""This process's renewals, by the version of the tokens that each replaces."""


class TokenSource:
    """Gives one connection's tokens. Use it on the shared event loop."""

    def __init__(self, connection: Connection, credentials: Credentials) -> None:
        assert credentials.oauth
        self._connection, self._credentials = connection, credentials
        self._needs_person = bool(credentials.oauth.authorize_url)
        self._binding = tokens.binding_of(credentials)
        self._unsaved = Tokens(binding=self._binding)

    async def current(self, *, refused: str = "") -> Tokens:
        """Return tokens to use now. `refused` is an access token to which the service has answered 401."""
        if (stored := await self._read()) is None:
            return await self._for_unsaved(refused)
        held, is_refused = stored.tokens, bool(refused) and stored.tokens.access == refused
        if held.is_fresh and not is_refused:
            return held
        still_works = held.is_valid and not is_refused
        if self._needs_person and not held.refresh:
            if still_works:
                return held
            fate = "the service refuses its token" if is_refused else "its token has expired"
            raise NotConnected.any_more(self._connection.name, f"{fate} and the provider gave no refresh token")
        try:
            return await asyncio.shield(self._shared_renewal(stored))
        except ProviderUnavailable:
            if still_works and held.is_valid:
                return held
            raise

    async def is_saved(self) -> bool:
        """Return whether the connection is saved with these settings."""
        return await db.off_loop(tokens.is_saved)(self._connection, self._binding)

    async def _read(self) -> Stored | None:
        read = tokens.read if self._needs_person else tokens.read_or_add
        stored = await db.off_loop(read)(self._connection, self._binding)
        if stored is None and self._needs_person:
            raise NotConnected.yet(self._connection.name)
        if stored and stored.row.is_revoked:
            raise NotConnected(stored.row.error)
        return stored

    async def _for_unsaved(self, refused: str) -> Tokens:
        """Return tokens for settings that no saved connection has. Only this object keeps them."""
        if not self._unsaved.is_fresh or self._unsaved.access == refused:
            self._unsaved = await _on_own_thread(lambda: self._endpoint().renew(self._unsaved))
        return self._unsaved

    def _shared_renewal(self, stored: Stored) -> asyncio.Task[Tokens]:
        version = stored.row.version

        def forget(task: asyncio.Task[Tokens]) -> None:
            del _renewals[version]
            if not task.cancelled():
                task.exception()  # or asyncio logs it, if every caller has gone

        if version not in _renewals:
            _renewals[version] = asyncio.create_task(self._renew(stored))
            _renewals[version].add_done_callback(forget)
        return _renewals[version]

    async def _renew(self, old: Stored) -> Tokens:
        """Renew these tokens, or wait until another process has."""
        latest: Stored | None = old
        while latest:
            if latest.row.version != old.row.version and latest.tokens.access:
                return latest.tokens
            if not latest.is_claimed and (renewed := await _on_own_thread(self._claim_and_renew, latest)):
                return renewed
            await asyncio.sleep(POLL_SECONDS)
            latest = await self._read()
        return await self._for_unsaved("")

    def _claim_and_renew(self, stored: Stored) -> Tokens | None:
        endpoint, until = self._endpoint(), timezone.now() + timedelta(seconds=CLAIM_SECONDS)
        if not stored.claim(until):
            return None
        db.release()
        try:
            renewed = endpoint.renew(stored.tokens)
        except QadraError as error:
            stored.release(until, error.message, is_revoked=isinstance(error, NotConnected))
            raise
        while True:
            try:
                stored.replace(renewed)
                return renewed
            except django_db.Error:  # the old refresh token may be spent, so this reply is the only copy of the grant
                if timezone.now() > until:
                    raise
                django_db.connection.close()
                time.sleep(POLL_SECONDS)

    def _endpoint(self) -> "TokenEndpoint":
        from qadra.connections.oauth.provider import TokenEndpoint  # Authlib and aiohttp are slow to import

        return TokenEndpoint(self._connection.name, self._credentials, time.monotonic() + REQUEST_SECONDS)


async def _on_own_thread(work: Callable[..., T], *arguments: object) -> T:
    """Run `work` on a new thread. No cancel stops it, and a process that is ending waits for it."""

    def run() -> T:
        with closing(django_db.connection):
            return work(*arguments)

    thread = ThreadPoolExecutor(1, thread_name_prefix="qadra-oauth")
    result = thread.submit(run)
    thread.shutdown(wait=False)
    return await asyncio.wrap_future(result)
