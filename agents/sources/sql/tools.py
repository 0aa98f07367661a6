"""The tools that read a tenant's databases. sqlglot and SQLAlchemy are imported on first use, off the event loop."""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from django.conf import settings
from pydantic import Field

from agents.sources.sql.kind import DATABASE
from agents.tools import registry
from agents.tools.contract import Arguments, Call, Caller, Target, Tool
from qadra import connections
from qadra.connections import kinds

if TYPE_CHECKING:
    from agents.sources.sql.sessions import Session

DEMO = "demo"

# Threads of their own, so that slow queries cannot take all those that Qadra's own database work needs.
_threads = ThreadPoolExecutor(16, thread_name_prefix="qadra-sql")


class QueryArguments(Arguments):
    sql: str = Field(description="One SELECT.")
    parameters: dict[str, Any] = Field({}, description="A value for each :name in it.")
    limit: int | None = Field(None, ge=1, description="The most rows to give.")


class SchemaArguments(Arguments):
    question: str = Field("", description="Of a large database, only the tables that bear on this are given.")


def databases(caller: Caller) -> list[Target]:
    """Return the tenant's database connections, and then the demo, unless a connection has its name."""
    rows = caller.actor.tenant.connections.filter(kind=DATABASE.name).order_by("name")
    found = {connection.name: Target(name=connection.name, connection=connection) for connection in rows}
    found.setdefault(DEMO, Target(name=DEMO))
    return list(found.values())


async def query(call: Call) -> Any:
    arguments: QueryArguments = call.arguments

    def work(session: "Session", tables: Collection[str]) -> Any:
        from agents.sources.sql import guard, rows

        extra = settings.QADRA_SQL_FUNCTIONS
        checked = guard.check(arguments.sql, session.dialect, allowed_tables=tables, extra_functions=extra)
        max_rows = settings.QADRA_SQL_ROWS
        return rows.fetch(session, checked, arguments.parameters, min(arguments.limit or max_rows, max_rows))

    return await _in_session(call.target, work)


async def read_schema(call: Call) -> Any:
    def work(session: "Session", tables: Collection[str]) -> Any:
        from agents.sources.sql import schema

        return schema.read(session, call.arguments.question, tables)

    return await _in_session(call.target, work)


async def _in_session(target: Target, work: Callable[["Session", Collection[str]], Any]) -> Any:
    loop = asyncio.get_running_loop()
    session = await loop.run_in_executor(_threads, _session, target)
    tables = target.connection.tables if target.connection else ()
    try:
        return await loop.run_in_executor(_threads, work, session, tables)
    except asyncio.CancelledError:
        loop.run_in_executor(None, session.interrupt)
        raise


def _session(target: Target) -> "Session":
    from agents.sources.sql import sessions

    url = connections.credentials(target.connection).url if target.connection else None
    return sessions.session_for(target.name, url, settings.QADRA_SQL_SECONDS)


_READ_ONLY: dict[str, Any] = {"targets": databases, "risky": False, "agents": ("data",), "roles": (), "redacted": False}

TOOLS = (
    Tool(
        name="sql_schema",
        description="Lists a database's tables, with their columns and keys.",
        run=read_schema,
        arguments=SchemaArguments,
        **_READ_ONLY,
    ),
    Tool(
        name="sql_query",
        description="Runs one read-only SQL query on a database, and gives its columns and rows.",
        run=query,
        arguments=QueryArguments,
        **_READ_ONLY,
    ),
)

NAMES = tuple(tool.name for tool in TOOLS)


def register() -> None:
    from agents.sources.sql import demo  # which is built on `query`

    kinds.register(DATABASE)
    registry.register(*TOOLS, demo.REFUND)
