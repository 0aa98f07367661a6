"""The tools that read and write a tenant's databases. sqlglot and the drivers are imported on first use."""

from typing import TYPE_CHECKING, Any

from django.conf import settings
from pydantic import Field

from agents.sources.sql import endpoints, threads
from agents.sources.sql.kind import DATABASE, is_writable
from agents.tools import registry
from agents.tools.contract import Arguments, Call, Caller, ConnectionTargets, Target, Tool
from qadra.connections import kinds
from qadra.core import jsonvalues

if TYPE_CHECKING:
    from agents.sources.sql.sessions import Session
    from agents.sources.sql.write_guard import Write

DEMO = "demo"
MAX_CHANGED_ROWS = 100_000


class QueryArguments(Arguments):
    sql: str = Field(description="One SELECT.")
    parameters: dict[str, Any] = Field({}, description="A value for each :name in it.")
    limit: int | None = Field(None, ge=1, description="The most rows to give.")


class ExecuteArguments(Arguments):
    sql: str = Field(description="One INSERT, UPDATE or DELETE.")
    parameters: dict[str, Any] = Field({}, description="A value for each :name in it.")
    max_rows: int = Field(1, ge=1, le=MAX_CHANGED_ROWS, description="It is rolled back if it would change more rows.")


class SchemaArguments(Arguments):
    question: str = Field("", description="Of a large database, only the tables that bear on this are given.")


def databases(caller: Caller) -> list[Target]:
    """Return the tenant's database connections, and then the demo, unless a connection has its name."""
    found = {target.name: target for target in ConnectionTargets(kind=DATABASE.name)(caller)}
    found.setdefault(DEMO, Target(name=DEMO))
    return list(found.values())


async def query(call: Call) -> Any:
    arguments: QueryArguments = call.arguments

    def work(session: "Session") -> Any:
        from agents.sources.sql import guard, rows

        checked = guard.check(arguments.sql, session.dialect, **_guard_rules(call))
        max_rows = settings.QADRA_SQL_ROWS
        return rows.fetch(session, checked, arguments.parameters, min(arguments.limit or max_rows, max_rows))

    return await threads.in_session(call.target.connection, work)


async def read_schema(call: Call) -> Any:
    def work(session: "Session") -> Any:
        from agents.sources.sql import schema

        return schema.read(session, call.arguments.question, _allowed_tables(call))

    return await threads.in_session(call.target.connection, work)


async def execute(call: Call) -> Any:
    arguments: ExecuteArguments = call.arguments

    def work(session: "Session") -> Any:
        from agents.sources.sql import write_guard, writes

        checked = write_guard.check(arguments.sql, session.dialect, **_guard_rules(call))
        return writes.execute(session, checked, arguments.parameters, arguments.max_rows)

    return await threads.in_session(call.target.connection, work)


def _allowed_tables(call: Call) -> list[str]:
    return call.target.connection.tables if call.target.connection else []


def _guard_rules(call: Call) -> dict[str, Any]:
    return {"allowed_tables": _allowed_tables(call), "extra_functions": settings.QADRA_SQL_FUNCTIONS}


def _address(call: Call) -> str:
    assert call.target.connection
    return call.target.connection.address


def _checked_write(call: Call) -> "Write":
    """Return a call's write. If the guard refuses it or its values, this raises, and nobody is asked to approve it."""
    from agents.sources.sql import write_guard

    write = write_guard.check(call.arguments.sql, endpoints.dialect_of(_address(call)) or "", **_guard_rules(call))
    write.bind(call.arguments.parameters, "?")
    return write


def _row_limit(call: Call) -> str:
    return f"{call.arguments.max_rows:,} row{'' if call.arguments.max_rows == 1 else 's'}"


def _values(parameters: dict[str, Any]) -> list[str]:
    """Return a line for each parameter. As JSON, a value cannot pass for another line, nor the text "1" for 1."""
    return [f":{name} = {jsonvalues.dumps(value)}" for name, value in sorted(parameters.items())]


def _effect(call: Call) -> str:
    where = f'"{_checked_write(call).table}" in the database "{call.target.name}" ({_address(call)})'
    return f"Change at most {_row_limit(call)} of {where}, with exactly this statement and these values."


def _preview(call: Call) -> dict[str, str]:
    limit = f"It is rolled back if it would change more than {_row_limit(call)}."
    if endpoints.dialect_of(_address(call)) == "mysql":
        limit += " Rows that triggers and foreign keys change are not counted."
    parameters = call.arguments.parameters
    passages = {name: text for name, text in sorted(parameters.items()) if isinstance(text, str) and "\n" in text}
    shown = {
        "Database": f"{call.target.name} ({_address(call)})",
        "Statement": _checked_write(call).text,
        "Values": "\n".join(_values({name: value for name, value in parameters.items() if name not in passages})),
        **{f"Value of :{name}": text for name, text in passages.items()},
        "Row limit": limit,
    }
    return {label: text for label, text in shown.items() if text}


_READ_ONLY: dict[str, Any] = {"targets": databases, "risky": False, "agents": ("data",), "roles": (), "redacted": False}

TOOLS = (
    Tool(
        name="sql_schema",
        description="Lists a database's tables and views, with their columns, keys and comments.",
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
    Tool(
        name="sql_execute",
        description="Runs one INSERT, UPDATE or DELETE on a writable database, and says how many rows it changed.",
        run=execute,
        arguments=ExecuteArguments,
        targets=ConnectionTargets(kind=DATABASE.name, where=is_writable),
        may_be_trusted=True,
        surely_writes=True,
        effect=_effect,
        preview=_preview,
        redacted=False,
    ),
)

NAMES = tuple(tool.name for tool in TOOLS)


def register() -> None:
    from agents.sources.sql import demo  # which is built on `query`

    kinds.register(DATABASE)
    registry.register(*TOOLS, demo.REFUND)
