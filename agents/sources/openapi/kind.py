"""The kind of connection `openapi`."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from typing import Annotated

from pydantic import Field, field_validator

from agents.models.openapi import OpenApiDocument
from agents.sources.openapi import replies, store
from agents.sources.openapi.operations import MAX_DOCUMENT_BYTES, Conversion
from agents.tools.registry import CONNECTION_SEPARATOR
from flows.graph.templates import Expression, TemplateError
from qadra.connections import Credentials, credentials, http_kind, options, urls
from qadra.connections.client import ConnectionClient
from qadra.connections.kinds import DOCUMENT, ConnectionKind, ConnectionOptions
from qadra.core import db, eventloop
from qadra.core.errors import Invalid, QadraError
from qadra.core.models import Connection

FETCH_SECONDS = 60
MAX_PROBLEMS_SHOWN = 20


class OpenApiOptions(ConnectionOptions):
    spec: Annotated[str, DOCUMENT] = Field(
        "",
        exclude=True,
        title="OpenAPI document",
        description="Swagger 2.0 or OpenAPI 3, in JSON or YAML. Left out of a change, the operations stay as they are.",
    )
    fails_when: str = Field(
        "",
        max_length=2_000,
        description="What else counts as a failure, from `status`, `headers` and `body`, such as `body.ok == false`.",
    )

    @field_validator("fails_when")
    @classmethod
    def _reads_only_the_reply(cls, source: str) -> str:
        try:
            unknown = Expression(source).names.difference(replies.NAMES) if source.strip() else ()
        except TemplateError as error:
            raise ValueError(f"is not a valid expression: {error.message}") from None
        if unknown:
            raise ValueError(f'reads "{min(unknown)}", but there are only: {", ".join(replies.NAMES)}')
        return source.strip()


def prepare(client: ConnectionClient, given: OpenApiOptions) -> Callable[[Connection], object]:
    """Read the document, if one is given, and return what stores its operations."""
    if f"{client.name}{CONNECTION_SEPARATOR}".partition(CONNECTION_SEPARATOR)[0] != client.name:
        # Who may use a tool is told from the part of its name before the separator.
        raise Invalid(f'the name of a connection with tools cannot hold "{CONNECTION_SEPARATOR}", or end in "_"')
    conversion = _read(client, given.spec) if given.spec else None
    if conversion is None and not OpenApiDocument.objects.filter(connection=client.connection.pk).exists():
        raise Invalid('a connection of the kind openapi needs "spec": its OpenAPI document, or the URL of that')
    return lambda connection: store.save(connection, conversion)


async def test(client: ConnectionClient) -> str:
    """Send a GET to the connection's URL, and say what its document gave. No operation is called."""
    answer = await http_kind.test(client)
    return f"{answer} {await db.off_loop(_summary)(client)}"


def _summary(client: ConnectionClient) -> str:
    document = db.one(OpenApiDocument.objects.filter(connection=client.connection), "document")
    count, title = document.operations.count(), f' of "{document.title}"' if document.title else ""
    found = [f"{warning[0].upper()}{warning[1:]}." for warning in warnings(client.connection)]
    return " ".join([f"It offers {count:,} operation{'s' * (count != 1)}{title}.", *found])


def warnings(connection: Connection) -> list[str]:
    if (document := db.fetch(OpenApiDocument, connection.pk)) is None:
        return []
    more = len(document.problems) - MAX_PROBLEMS_SHOWN
    found = [store.base_path_hint(document, credentials(connection).url), *document.problems[:MAX_PROBLEMS_SHOWN]]
    return [*filter(None, found), *[f"there are {more:,} more such problems"] * (more > 0)]


def _read(client: ConnectionClient, spec: str) -> Conversion:
    from agents.sources.openapi import converter  # which imports PyYAML

    if options.is_url(spec):
        try:
            content = eventloop.submit(asyncio.wait_for(_fetch(client, spec.strip()), FETCH_SECONDS)).result()
        except TimeoutError:
            raise Invalid(f"the OpenAPI document did not arrive within {FETCH_SECONDS} s") from None
        spec = options.read_document(BytesIO(content), "the OpenAPI document")
    try:
        return converter.convert(spec)
    except Invalid as error:
        raise Invalid(f"the OpenAPI document cannot be used: {error.message}") from None


async def _fetch(client: ConnectionClient, url: str) -> bytes:
    """Fetch a document. Only the connection's own origin is sent its credentials."""
    from qadra.connections import http

    request = http.Request(url=url, headers={"Accept": "application/json, application/yaml, */*;q=0.5"})
    if urls.origin(url) == urls.origin(client.credentials.url):
        reply = await client.send(request, max_bytes=MAX_DOCUMENT_BYTES)
    else:
        own = Credentials(url=url, headers={}, is_trusted=client.credentials.is_trusted)
        # Its path and query are plain, or a version in them would be redacted from the document.
        own = replace(own, plain=frozenset(name.lower() for name in own.part_names()))
        reply = await http.send(request, max_bytes=MAX_DOCUMENT_BYTES, credentials=own)
    if reply.status >= 300:
        raise QadraError(f"the request for the OpenAPI document was answered with HTTP {reply.status}")
    return reply.body


OPENAPI = ConnectionKind(
    name="openapi",
    label="OpenAPI",
    example_url="https://git.example/api/v1",
    options=OpenApiOptions,
    takes_oauth=True,
    prepare=prepare,
    test=test,
    warnings=warnings,
)
