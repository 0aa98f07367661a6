"""What the policy or the tool would refuse of a Tool node's call, as far as the call is written out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from uuid import uuid4

from django.conf import settings

from agents import catalog
from agents.sources.sql import endpoints
from agents.sources.sql.errors import QueryRefused
from agents.tools import permits, registry, rules
from agents.tools.contract import Caller, Tool
from flows.graph.spec import Finding
from flows.graph.templates import Text, Value
from flows.graph.templates.syntax import is_template
from flows.nodes.basic import Object
from qadra import connections
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import NotFound, QadraError, did_you_mean, first_few
from qadra.core.models import Connection

MAX_ARGUMENTS = 20


@dataclass(frozen=True)
class WrittenCall:
    tool: str
    agent: str | None
    target: Text | None
    connection: str | None
    arguments: Object


def warnings(actor: Actor, call: WrittenCall) -> Iterator[Finding]:
    try:
        effective = rules.named(actor.tenant, call.tool)
    except NotFound as error:
        offered_by, is_offered, _ = call.tool.partition(registry.CONNECTION_SEPARATOR)
        awaits_setup = bool(is_offered) and not actor.tenant.connections.filter(name=offered_by).exists()
        yield Finding("tool", error.message, awaits_setup=awaits_setup)
        return
    tool = effective.tool
    connection = actor.tenant.connections.filter(name=call.connection).first() if call.connection else None
    # The warnings name arguments and targets, so they are only for those who could save the node.
    used = filter(None, [connection, tool.connection])
    if not (actor.holds(OPERATOR) and all(connections.may_use(actor, each) for each in used)):
        return
    caller = Caller(actor=actor, agent=call.agent, execution_id=uuid4(), granted=call.connection)
    yield from _about_caller(caller, effective)
    is_written = call.target is None or call.target.is_literal
    if is_written and (connection or not call.connection):  # a connection that is missing has its own warning
        try:
            permits.allowed_target(caller, tool, call.target.source if call.target else None)
        except QadraError as error:
            yield Finding("target", error.message, awaits_setup=bool(call.target and tool.targets))
    misfits = list(_about_arguments(tool, call.arguments))
    yield from (Finding("arguments", message) for message in misfits or _about_sql(call, connection))


def _about_caller(caller: Caller, effective: rules.EffectiveTool) -> Iterator[Finding]:
    if caller.agent and caller.agent not in registry.BUILT_IN_AGENTS:
        try:
            catalog.named(caller.actor.tenant, caller.agent)
        except NotFound as error:
            yield Finding("agent", error.message)
            return
    if reason := permits.refusal(caller, effective, permits.assigned_tools(caller)):
        option = "agent" if caller.agent and effective.enabled else "tool"
        yield Finding(option, f"{reason}; an admin can change that in the tool's rule")


def _about_arguments(tool: Tool, arguments: Object) -> Iterator[str]:
    if (given := arguments.written_keys) is None:
        return
    schema = tool.schema()
    known, required = schema.get("properties", {}), schema.get("required", [])
    is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    missing = [name for name in required if name not in given][:MAX_ARGUMENTS]
    unknown = [name for name in arguments.source if is_closed and name not in known][:MAX_ARGUMENTS]
    for name in missing:
        yield f'the tool "{tool.name}" needs the argument "{name}"; add it to "arguments"'
    for name in unknown:
        advice = did_you_mean(name, known) or f"; it takes {first_few(list(known), 10) if known else 'none'}"
        yield f'the tool "{tool.name}" has no argument "{name[:200]}"{advice}'
    if arguments.is_literal and not (missing or unknown):
        try:
            permits.valid_arguments(tool, arguments.source)
        except QadraError as error:
            yield error.message


def _about_sql(call: WrittenCall, connection: Connection | None) -> Iterator[str]:
    written: dict[str, Any] = call.arguments.source if call.arguments.written_keys else {}
    sql, parameters = written.get("sql"), written.get("parameters", {})
    if call.tool not in ("sql_query", "sql_execute") or not isinstance(sql, str) or is_template(sql):
        return
    names = None
    if isinstance(parameters, dict) and Value(list(parameters)).is_literal:
        names = frozenset(parameters)
    dialect = endpoints.dialect_of(connection.address) if connection else None
    tables, functions = tuple(connection.tables if connection else ()), tuple(settings.QADRA_SQL_FUNCTIONS)
    # If the database is not known yet, only what every kind would refuse is sure to fail.
    dialects = [dialect] if dialect else sorted(set(endpoints.DIALECTS.values()), reverse=True)
    if all(_sql_refusal(call.tool, sql, each, tables, functions, names) for each in dialects):
        refusal = _sql_refusal(call.tool, sql, dialects[0], tables, functions, names)
        other = "sql_execute" if call.tool == "sql_query" else "sql_query"
        fits_other = not _sql_refusal(other, sql, dialects[0], (), functions, None)
        yield f'"{call.tool}" refuses this SQL: {refusal}' + (f'; use the tool "{other}"' if fits_other else "")


@lru_cache(maxsize=256)
def _sql_refusal(
    tool: str, sql: str, dialect: str, tables: tuple[str, ...], functions: tuple[str, ...], names: frozenset[str] | None
) -> str | None:
    """Return why the SQL Guard refuses a statement with parameters of these names, if it does."""
    from agents.sources.sql import guard, write_guard  # sqlglot is slow to import

    check = guard.check if tool == "sql_query" else write_guard.check
    try:
        statement = check(sql, dialect, allowed_tables=tables, extra_functions=functions)
        if names is not None:
            statement.bind(dict.fromkeys(names), "?")
    except QueryRefused as error:
        return error.message
    return None
