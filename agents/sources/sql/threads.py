"""Running a session's blocking work off the event loop. sqlglot and the drivers are imported there, on first use."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from django.conf import settings

from qadra.connections.client import ConnectionClient
from qadra.core.models import Connection

if TYPE_CHECKING:
    from agents.sources.sql.sessions import Session

T = TypeVar("T")

# Threads of their own, so that slow queries cannot take all those that Qadra's own database work needs.
_threads = ThreadPoolExecutor(16, thread_name_prefix="qadra-sql")


async def in_session(connection: Connection | None, work: Callable[["Session"], T]) -> T:
    """Give `work` an unopened session on a connection's database or, with none, on the demo. A cancel stops it."""
    loop = asyncio.get_running_loop()
    session = await loop.run_in_executor(_threads, _session, connection)
    try:
        return await loop.run_in_executor(_threads, work, session)
    except asyncio.CancelledError:
        session.stop()
        loop.run_in_executor(None, session.interrupt)
        raise


def _session(connection: Connection | None) -> "Session":
    from agents.sources.sql import sessions

    seconds = settings.QADRA_SQL_SECONDS
    return sessions.for_client(ConnectionClient(connection), seconds) if connection else sessions.for_demo(seconds)
