"""Checking a caller's credentials again while their request lasts: a stream, a WebSocket or a long wait."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent import futures
from contextlib import aclosing
from functools import partial
from typing import Any

from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden, QadraError
from qadra.web.accounts import bearer, sessions

INTERVAL_SECONDS = 5.0
"""Nothing is sent on the strength of a check that is older than this."""

Batches = AsyncGenerator[list[dict[str, Any]]]

# Few, so that a crowd of viewers leaves the pool of connections to requests.
_CHECKERS = futures.ThreadPoolExecutor(2, thread_name_prefix="qadra-recheck")


class AccessEnded(Forbidden):
    """This is never a 401, on which many clients renew their token and repeat a request that was carried out."""

    code = "access_ended"


class Recheck:
    """One request's credentials. Access ends once they no longer give the actor that they gave at its start.

    That covers any lost role, needed or not: a client that reconnects is judged afresh, by the route's own rules.
    """

    def __init__(self, actor: Actor, authenticate: Callable[[], Actor]) -> None:
        self.actor, self._authenticate, self._checked_at = actor, authenticate, time.monotonic()
        self.refusal: AccessEnded | None = None

    @classmethod
    def of_bearer(cls, actor: Actor, authorization: str) -> "Recheck":
        return cls(actor, partial(bearer.authenticate, authorization))

    @classmethod
    def of_session(cls, actor: Actor, session_key: str | None) -> "Recheck":
        return cls(actor, partial(sessions.reauthenticate, actor, session_key))

    def check(self) -> AccessEnded | None:
        """Return the refusal if access has ended. This uses the database only when a check is due."""
        if self._is_due():
            self._checked_at = time.monotonic()
            try:
                if lost := self.actor.roles - self._authenticate().roles:
                    raise Forbidden(f"you no longer hold the role {min(lost)}")
            except QadraError as error:
                self.refusal = AccessEnded(f"your access ended during this request: {error.message}")
        return self.refusal

    async def stream(self, batches: Batches) -> Batches:
        """Pass batches on until access ends, and then say so. An idle source must yield an empty batch each second."""
        async with aclosing(batches):
            async for batch in batches:
                if refusal := await self._check_off_loop():
                    yield [{"event": refusal.code, "data": {"message": refusal.message}}]
                    return
                yield batch

    async def during(self, waiting: Coroutine[Any, Any, None]) -> None:
        """Await a coroutine, and cancel it if access ends first."""
        task = asyncio.create_task(waiting)
        try:
            while not await self._check_off_loop():
                await asyncio.wait([task], timeout=INTERVAL_SECONDS)
                if task.done():
                    return task.result()
        finally:
            task.cancel()

    def wait_for(self, future: futures.Future[Any]) -> None:
        """Block until the future is done, or access ends. Its work goes on either way."""
        while not self.check():
            db.release()
            if futures.wait([future], timeout=INTERVAL_SECONDS).done:
                future.result()
                return

    def _is_due(self) -> bool:
        return self.refusal is None and time.monotonic() - self._checked_at >= INTERVAL_SECONDS

    async def _check_off_loop(self) -> AccessEnded | None:
        return await db.off_loop(self.check, threads=_CHECKERS)() if self._is_due() else self.refusal
