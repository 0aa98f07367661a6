"""Talking to a connection's MCP server, over Streamable HTTP. Each call has a session of its own."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from uuid import UUID

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from agents.sources.mcp.transport import Transport
from agents.tools.contract import OutcomeUnknown, ToolError
from qadra.connections import Scrubber, oauth
from qadra.connections.client import ConnectionClient
from qadra.core import computing, json_schema, jsonvalues
from qadra.core.errors import QadraError
from qadra.core.models import Connection

log = logging.getLogger("qadra.mcp")
# The SDK's tracebacks can hold a connection's whole URL. Whatever it logs as a failure is also raised.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)

MAX_TOOLS = 500

T = TypeVar("T")

_NEVER_RAN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


async def list_tools(service: ConnectionClient) -> list[dict[str, Any]]:
    async def every_page(client: Client) -> list[types.Tool]:
        found = (page := await client.list_tools()).tools
        while page.next_cursor and len(found) <= MAX_TOOLS:
            found = found + (page := await client.list_tools(cursor=page.next_cursor)).tools
        return found

    connection, found = service.connection, await _with_session(service, every_page)
    if len(found) > MAX_TOOLS:
        raise ToolError(f'"{connection}" offers more than {MAX_TOOLS} tools')
    return await computing.off_loop(_listed, found, service)


def _listed(found: list[types.Tool], service: ConnectionClient) -> list[dict[str, Any]]:
    valid = (tool for tool in found if _has_valid_schema(tool, service.connection))
    scrubber = Scrubber(service.credentials)
    listed = [
        # A tool is called by its name, so that stays as it is.
        {
            "name": tool.name,
            "description": scrubber.text(tool.description or ""),
            "schema": scrubber.value(tool.input_schema),
        }
        for tool in valid
    ]
    return jsonvalues.clean(listed)


async def call_tool(connection: Connection, name: str, arguments: dict[str, Any], idempotency_key: UUID | None) -> Any:
    """Call a tool, and return its structured result if it has one, and otherwise `{text}`."""
    service, key = ConnectionClient(connection), str(idempotency_key) if idempotency_key else None

    async def call(client: Client) -> types.CallToolResult:
        result = await client.call_tool(name, arguments)
        listed = [] if result.is_error else (await client.list_tools()).tools
        schema = next((tool.output_schema for tool in listed if tool.name == name), None)
        if schema is not None:
            await computing.off_loop(_require_fit, result, schema)
        return result

    return await computing.off_loop(_contents, await _with_session(service, call, key), service)


def _require_fit(result: types.CallToolResult, schema: dict[str, Any]) -> None:
    """Check a result against its tool's output schema. The SDK would do so on the event loop, with no limit."""
    if error := json_schema.schema_error(schema):
        raise QadraError(f"the tool's output schema is faulty: at {error.json_path}, {error.message}")
    if error := json_schema.value_error(result.structured_content, schema):
        raise QadraError(f"its result does not fit the tool's output schema: at {error.json_path}, {error.message}")


def _contents(result: types.CallToolResult, service: ConnectionClient) -> Any:
    scrubber = Scrubber(service.credentials)
    text = "\n".join(scrubber.document(_as_text(block)) for block in result.content)
    if result.is_error:
        raise ToolError(f'"{service.connection}" answered: {text[:2000]}')
    return {"text": text} if result.structured_content is None else scrubber.value(result.structured_content)


class _BrokeBeforeCall(ToolError):
    """A session's connection broke before any call of a tool was sent."""


async def _with_session(service: ConnectionClient, use: Callable[[Client], Awaitable[T]], key: str | None = None) -> T:
    """Use a session, or a second if the first breaks as it opens. Giving up then would waste the call's approval."""
    try:
        return await _in_session(service, use, key)
    except _BrokeBeforeCall:
        return await _in_session(service, use, key)


async def _in_session(service: ConnectionClient, use: Callable[[Client], Awaitable[T]], key: str | None) -> T:
    try:
        credentials = await service.authorized()
    except oauth.OAuthError as error:
        raise _refused(error) from None
    transport = Transport(service, key)
    results: list[T] = []
    try:
        async with (
            httpx2.AsyncClient(headers=credentials.headers, transport=transport, trust_env=False) as session,
            Client(streamable_http_client(credentials.url, http_client=session), validate_tool_results=False) as client,
        ):
            results.append(await use(client))
    except Exception as raised:
        if not results:  # or else only closing the session failed
            raise _failure(service, transport, raised) from None
    return results[0]


def _failure(service: ConnectionClient, transport: Transport, error: BaseException) -> ToolError:
    connection, statuses, was_sent = service.connection, transport.statuses, transport.calls > 0
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if transport.refusal and not was_sent:
        return _refused(transport.refusal)
    if isinstance(error, httpx2.ConnectError) and not statuses:
        return ToolError(f'cannot connect to the MCP server "{connection}" at {connection.address}')
    cause = error.message if isinstance(error, MCPError | QadraError) else type(error).__name__
    kind: type[ToolError] = ToolError
    if was_sent:
        kind = ToolError if isinstance(error, MCPError) and error.code in _NEVER_RAN else OutcomeUnknown
    elif statuses and statuses[-1] >= 300:
        cause = f"it answered with the status {statuses[-1]}"
    elif not isinstance(error, MCPError | QadraError):
        kind = _BrokeBeforeCall
    return kind(f'the MCP server "{connection}" failed: {service.scrub(cause)[:500]}')


def _refused(error: QadraError) -> ToolError:
    return ToolError(error.message, code=error.code, retry_at=error.retry_at)


def _has_valid_schema(tool: types.Tool, connection: Connection) -> bool:
    if error := json_schema.schema_error(tool.input_schema):
        log.warning("the tool %r of %s is left out, as its schema is faulty: %r", tool.name, connection, error.message)
    return error is None


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return str(block.uri)
    return f"({block.type} content is left out)"
