"""The operations of a tenant's OpenAPI connections, as the Tool Policy sees them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from agents.models.openapi import OpenApiOperation
from agents.sources.openapi.calls import OperationCall
from agents.sources.openapi.kind import OPENAPI
from agents.sources.openapi.operations import Operation, without_properties
from agents.tools import registry
from agents.tools.contract import Tool
from qadra import connections
from qadra.connections import kinds
from qadra.core import db
from qadra.core.encryption import UnreadableSecret
from qadra.core.models import Connection, Tenant

Supplied = set[tuple[str, str]]
"""The place and the name, in lower case, of each parameter that a connection adds to every request."""


def register() -> None:
    kinds.register(OPENAPI)
    registry.add_source(tenant_tools, look_up=look_up)


def tenant_tools(tenant: Tenant) -> Iterator[Tool]:
    """Yield every operation's tool, with no more than an outline of a large schema."""
    found = {each.pk: (each, _supplied(each)) for each in tenant.connections.filter(kind=OPENAPI.name)}
    rows = OpenApiOperation.objects.filter(document__in=found).order_by("name")
    for connection_id, name, definition, outline in rows.values_list("document", "name", "definition", "outline"):
        yield _tool(*found[connection_id], name, definition, outline)


def look_up(tenant: Tenant, names: Collection[str]) -> Iterator[Tool]:
    """Yield the tools with these names, reading no other operation."""
    found: dict[str, tuple[Connection, Supplied] | None] = {}
    for name in sorted(names):
        offered_by, is_of_connection, _ = name.partition(registry.CONNECTION_SEPARATOR)
        if not (is_of_connection and name.isascii() and name.isprintable()):
            continue
        if offered_by not in found:
            connection = db.first(Connection, tenant=tenant.pk, name=offered_by, kind=OPENAPI.name)
            found[offered_by] = (connection, _supplied(connection)) if connection else None
        if (source := found[offered_by]) and (row := db.first(OpenApiOperation, document=source[0].pk, name=name)):
            yield _tool(*source, name, row.definition, row.schema or row.outline)


def _supplied(connection: Connection) -> Supplied:
    with suppress(UnreadableSecret):  # which a call reports
        credentials = connections.credentials(connection)
        headers = {name.lower(): value for name, value in credentials.headers.items()}
        cookies = (cookie.partition("=")[0].strip() for cookie in headers.get("cookie", "").split(";"))
        return {
            *(("header", name) for name in headers),
            *(("cookie", name.lower()) for name in cookies),
            *(("query", name.lower()) for name, _ in parse_qsl(urlsplit(credentials.url).query, True)),
        }
    return set()


def _tool(connection: Connection, supplied: Supplied, name: str, definition: Any, schema: dict[str, Any]) -> Tool:
    operation = Operation.model_validate(definition)
    given = [argument for argument, each in operation.parameters.items() if (each.place, each.name.lower()) in supplied]
    texts = dict.fromkeys(text for text in (operation.summary, operation.description) if text)
    sentences = [text if text.endswith((".", "!", "?")) else f"{text}." for text in texts]
    return Tool(
        name=name,
        description=" ".join([*sentences, f"({operation.method} {operation.path})"]),
        run=lambda call: OperationCall(connection, operation, call).run(),
        arguments=without_properties(schema, given),
        risky=not operation.is_read_only,
        may_be_trusted=True,
        surely_writes=not operation.is_read_only,
        effect=lambda call: OperationCall(connection, operation, call).effect(),
        preview=lambda call: OperationCall(connection, operation, call).preview(),
        connection=connection,
        redacted=False,  # the client takes out the connection's secrets, and a cursor may well be named "token"
    )
