"""The kind `http`: a service that Http nodes call."""

import json
import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from pydantic import Field

from qadra.connections import kinds
from qadra.core.errors import Forbidden, QadraError
from qadra.core.models import Connection

if TYPE_CHECKING:
    from qadra.connections.client import ConnectionClient
    from qadra.connections.http import Request

MAX_TEST_BYTES = 16_000_000
READ_METHODS = ("GET", "HEAD", "OPTIONS")

_OVERRIDING_HEADER = re.compile("x.(http.method|(http.)?method.override)", re.IGNORECASE)
_OVERRIDING_PARAMETER = re.compile(rf"[_. ]method|\$httpmethod|{_OVERRIDING_HEADER.pattern}", re.IGNORECASE)


class HttpOptions(kinds.ConnectionOptions):
    approve_writes: bool = Field(False, description="Every request but a GET, a HEAD or an OPTIONS needs an approval.")


def approves_writes(connection: Connection) -> bool:
    return connection.kind == kinds.HTTP and kinds.options_of(connection).approve_writes


def methods_of(request: "Request") -> set[str]:
    """Return a request's method, and any that a header or a parameter tells the server to take in its place."""
    parameters = [*parse_qsl(request.url.partition("?")[2]), *request.query, *_body_fields(request.body or b"")]
    named = [value for name, value in request.headers.items() if _OVERRIDING_HEADER.fullmatch(name)]
    named += [value for name, value in parameters if _OVERRIDING_PARAMETER.fullmatch(name)]
    return {method.strip().upper() for method in (request.method, *named)}


def _body_fields(body: bytes) -> list[tuple[str, str]]:
    """Return the text fields at the top of a JSON or a form body, as some frameworks read `_method` from there."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return parse_qsl(body.decode("latin-1"))
    return [(name, text) for name, text in value.items() if isinstance(text, str)] if isinstance(value, dict) else []


def is_write(request: "Request") -> bool:
    return request.method.upper() not in READ_METHODS or not methods_of(request).issubset(READ_METHODS)


def require_no_approval(connection: Connection, request: "Request") -> None:
    """Refuse a request that may go to this connection only through the tool policy."""
    if is_write(request) and approves_writes(connection):
        raise Forbidden(
            f'a write to the connection "{connection}" must pass the tool policy; use an Http node', code="tool_refused"
        )


async def test(client: "ConnectionClient") -> str:
    """Send a GET to the connection's URL. Many an API has nothing there, so only some statuses are failures."""
    from qadra.connections.http import Request

    reply = await client.send(Request(url=""), max_bytes=MAX_TEST_BYTES)
    if reply.status in (401, 403, 407) or reply.status >= 500:
        raise QadraError(f"it answered with HTTP {reply.status}: {reply.excerpt()}".rstrip(": "))
    return f"It answered with HTTP {reply.status}."


KIND = kinds.ConnectionKind(
    name=kinds.HTTP,
    label="HTTP",
    example_url="https://crm.example/api/v2",
    options=HttpOptions,
    takes_oauth=True,
    test=test,
    http_refusal=None,
)
