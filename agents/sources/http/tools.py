"""A request to an Http connection, as the Tool Policy sees it."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.db.models.signals import pre_save

from agents.tools import reads, registry, rules
from agents.tools.contract import Arguments, Call, Caller, OutcomeUnknown, Tool, ToolError
from flows.nodes.http import replies, sending, uploads
from flows.nodes.http.requests import RequestValues
from qadra import connections
from qadra.connections import forms, http_kind, kinds
from qadra.connections.client import ConnectionClient
from qadra.core import audit, db, jsonvalues, storage
from qadra.core.errors import Invalid, QadraError
from qadra.core.models import Connection, Tenant

if TYPE_CHECKING:
    from qadra.connections.http import Reply, Request

SUFFIX = f"{registry.CONNECTION_SEPARATOR}request"


class RequestArguments(Arguments, RequestValues):
    pass


def register() -> None:
    from agents.sources.http.node_writes import NodeWrites  # which imports this module

    registry.add_source(tenant_tools, look_up=look_up)
    sending.register(NodeWrites())
    pre_save.connect(_withdraw_trust, sender=Connection)


def _withdraw_trust(instance: Connection, **_: Any) -> None:
    """Make the rule `always` when writes begin to need approval, or go elsewhere. An older one was not about them."""
    if http_kind.approves_writes(instance):
        before = Connection.objects.filter(pk=instance.pk, address=instance.address).first()
        if not (before and http_kind.approves_writes(before)):
            with audit.acting_as(f'a change of the connection "{instance}"'):
                rules.require_approval_again(instance.tenant_id, [instance.name + SUFFIX])


def tenant_tools(tenant: Tenant, **filters: Any) -> Iterator[Tool]:
    rows = tenant.connections.filter(kind=kinds.HTTP, **filters).order_by("name")
    return (_tool(connection) for connection in rows if http_kind.approves_writes(connection))


def look_up(tenant: Tenant, names: Collection[str]) -> Iterator[Tool]:
    return tenant_tools(tenant, name__in=[name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX)])


def _tool(connection: Connection) -> Tool:
    return Tool(
        name=connection.name + SUFFIX,
        description=f'Send an HTTP request to the service "{connection}". It returns status, headers, body and url, '
        "and file for a download.",
        run=partial(_run, connection),
        arguments=RequestArguments,
        may_be_trusted=True,
        surely_writes=True,
        connection=connection,
        effect=partial(_effect, connection),
        preview=partial(_preview, connection),
        files=_files,
        # An Http node's result and its time limit are the same with the policy as without.
        redacted=False,
        seconds=settings.QADRA_RAILS.attempt_seconds,
    )


def _require_one_method(request: "Request") -> None:
    if http_kind.methods_of(request) != {request.method}:
        raise Invalid('a header or a parameter overrides the method, which a rule could not see; set "method" instead')


def _request_line(connection: Connection, values: RequestValues) -> str:
    """Return the method and the URL as they will be sent, with the connection's address in place of its own path."""
    from qadra.connections import http, request_urls  # aiohttp is slow to import

    _require_one_method(request := values.request(None))
    credentials = connections.credentials(connection)
    url, base = http.resolve(request, credentials), request_urls.absolute(credentials.url)
    prefix = base.raw_path.rstrip("/")
    is_under = request_urls.is_under(url.raw_path, prefix)
    start, rest = (connection.address.rstrip("/"), len(prefix)) if is_under else (base.origin(), 0)
    return connections.Scrubber(credentials).text(f"{values.method} {start}{url.raw_path_qs[rest:]}")


def _effect(connection: Connection, call: Call) -> str:
    _uploads(call)  # so that nobody is asked about a file that cannot be sent
    without_query = _request_line(connection, call.arguments).partition("?")[0]
    return f'Send {without_query}, with the connection "{connection}".'


def _preview(connection: Connection, call: Call) -> dict[str, str]:
    values: RequestValues = call.arguments
    headers = values.request(None).headers
    shown = {
        "Request": _request_line(connection, values),
        "Headers": "\n".join(f"{name}: {headers[name]}" for name in values.headers),
    }
    match values.sent_as:
        case "json":
            shown["Body"] = json.dumps(values.body, ensure_ascii=False, indent=2)
        case "form" | "multipart":  # an indent keeps a value's further lines from passing for fields
            fields = (f"{name} = {text}".splitlines() for name, text in forms.pairs(values.body or {}))
            shown["Form"] = "\n".join("\n    ".join(lines) for lines in fields)
        case "text":
            shown["Body"] = values.body
    return {label: text for label, text in shown.items() if text}


def _uploads(call: Call) -> uploads.Uploads:
    return uploads.find(call.arguments, call.caller.actor, call.caller.execution_id)


def _files(call: Call) -> dict[str, list[storage.StoredFile]]:
    labelled: dict[str, list[storage.StoredFile]] = {}
    for field, file in _uploads(call):
        labelled.setdefault(f"File: {field}" if field else "File", []).append(file)
    return labelled


def _with_files(call: Call, request: "Request") -> "Request":
    request = uploads.with_files(request, call.arguments, _uploads(call))
    if call.arguments.sent_as == "file":  # it may be a form, or JSON
        _require_one_method(request)
    return request


def _keep(caller: Caller, name: str, content: bytes) -> storage.StoredFile:
    """Store a download. In a flow it is the execution's, and otherwise it is the caller's own."""
    if caller.execution_id and (root_id := reads.root_of(caller)):
        return storage.store_for_execution(caller.actor.tenant, root_id, name, content)
    return storage.store(caller.actor, name, ContentFile(content))


async def _run(connection: Connection, call: Call) -> dict[str, Any]:
    from qadra.connections import http

    client = ConnectionClient(connection)
    reader = replies.ReplyReader(call.arguments, settings.QADRA_RAILS, partial(_keep, call.caller))
    request = replace(call.arguments.request(call.idempotency_key), follows_redirects=False)
    _require_one_method(request)
    if call.arguments.sends_files:
        request = await db.off_loop(_with_files)(call, request)
    in_doubt = OutcomeUnknown if http_kind.is_write(request) else ToolError
    try:
        reply = await client.send(request, max_bytes=reader.max_bytes)
    except http.ConnectFailed as error:
        raise ToolError(error.message) from None
    except (http.NoReply, jsonvalues.TooLarge) as error:
        raise in_doubt(f"{error.message}; it may have been carried out, so check there") from None
    reply = await _after_redirect(client, request, reply, reader.max_bytes)
    # A gateway that gave up cannot say what the server behind it did, and a success that cannot be read is no failure.
    failure = in_doubt if reply.status in (502, 504) or reply.status < 400 else ToolError
    return await reader.result_of(reply, client.credentials, failure)


async def _after_redirect(client: ConnectionClient, request: "Request", reply: "Reply", max_bytes: int) -> "Reply":
    """Follow a redirect only to read. One that would send the write again leads where no approver has looked."""
    from qadra.connections import http, request_urls

    try:
        following = http.redirected(request, reply)
    except Invalid:
        return reply
    if following is None:
        return reply
    if http_kind.is_write(following):
        message = f"{request.method} was answered with HTTP {reply.status}, a redirect, which a write does not follow"
        raise ToolError(f"{message}; use the URL that it leads to", details=reply.details())
    is_own = request_urls.same_origin(*map(request_urls.absolute, (following.url, reply.url)))
    send = client.send if is_own else http.send
    try:
        read = await send(replace(following, follows_redirects=True), max_bytes=max_bytes)
    except QadraError:
        if not http_kind.is_write(request):
            raise
        return reply
    return reply if read.status >= 400 and http_kind.is_write(request) else read  # the write itself succeeded
