"""Running a session's blocking work off the event loop. sqlglot and the drivers are imported there, on first use."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from django.conf import settings

from qadra.connections.client import ConnectionClient
from qadra.core.fairness import FairExecutor
from qadra.core.models import Connection

if TYPE_CHECKING:
    from agents.sources.sql.sessions import Session

T = TypeVar("T")

# Threads of their own, so that slow queries cannot take all those that Qadra's own database work needs.
_for_servers = FairExecutor(32, "qadra-sql")
_for_sqlite = FairExecutor(4, "qadra-sqlite", reserve=1)
"""SQLite computes in this process, so few of its queries may run at once."""


async def in_session(connection: Connection | None, work: Callable[["Session"], T]) -> T:
    """Give `work` an unopened session on a connection's database or, with none, on the demo. A cancel stops it."""
    session = await _for_servers.run(_session, connection)
    try:
        return await (_for_sqlite if session.dialect == "sqlite" else _for_servers).run(work, session)
    except asyncio.CancelledError:
        session.stop()
        asyncio.get_running_loop().run_in_executor(None, session.interrupt)
        raise


def _session(connection: Connection | None) -> "Session":
    from agents.sources.sql import sessions

    seconds = settings.QADRA_SQL_SECONDS
    return sessions.for_client(ConnectionClient(connection), seconds) if connection else sessions.for_demo(seconds)
