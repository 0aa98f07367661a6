"""What a service's reply means: a result, a failure, or an unknown outcome."""

import base64
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django.conf import settings

from agents.models.openapi import OpenApiDocument
from agents.sources.openapi import store
from agents.tools.contract import OutcomeUnknown, ToolError
from flows.graph.templates import Expression, Scope
from qadra.connections.client import ConnectionClient
from qadra.core import db, jsonvalues
from qadra.core.charsets import Undecodable
from qadra.core.errors import Invalid, QadraError

if TYPE_CHECKING:
    from qadra.connections.http import Reply

NAMES = ("status", "headers", "body")
"""What the option `fails_when` can read."""

_SEE_OTHER, _NOT_MODIFIED = 303, 304
_INCONCLUSIVE = (302, 502, 504)
"""A gateway gives 502 or 504 when it loses the reply, and a 302 may follow a write or lead to a sign-in page."""


def result(client: ConnectionClient, reply: "Reply", said: str, *, is_write: bool) -> dict[str, Any]:
    """Return a call's `{status, body}`, or raise. `said` names the request, for an error."""

    def error(kind: type[ToolError], why: str = "") -> ToolError:
        message = f"{said} was answered with HTTP {reply.status}{why}: {reply.excerpt()}".rstrip(": \n")
        return kind(message, details=reply.details(), retry_at=reply.retry_at())

    if is_write and reply.status in _INCONCLUSIVE:
        raise error(OutcomeUnknown, ", so it may or may not have been carried out")
    if reply.status >= 400:
        document = db.fetch(OpenApiDocument, client.connection.pk) if reply.status in (404, 405) else None
        hint = store.base_path_hint(document, client.credentials.url) if document else ""
        raise error(ToolError, f" ({hint})" if hint else "")
    if reply.status >= 300 and reply.status not in (_SEE_OTHER, _NOT_MODIFIED):
        raise error(ToolError, ", a redirect that is not followed")
    body = _body(reply)
    if rule := client.options.fails_when:
        scope = Scope({"status": reply.status, "headers": reply.headers, "body": body}, settings.QADRA_RAILS)
        try:
            has_failed = Expression(rule).holds(scope)
        except QadraError as cause:
            why = f", on which the connection's fails_when cannot be decided ({cause.message})"
            raise error(OutcomeUnknown if is_write else ToolError, why) from None
        if has_failed:
            raise error(ToolError, ", which the connection counts as a failure")
    return {"status": reply.status, "body": body}


def _body(reply: "Reply") -> Any:
    """Return a body as JSON, or else as text, or else in base64. It never fails, since a write has been made."""
    try:
        text = reply.text()
    except Undecodable:
        return {"content_type": reply.content_type, "base64": base64.b64encode(reply.body).decode()}
    if reply.is_json:
        with suppress(Invalid):
            return jsonvalues.loads(text, max_depth=settings.QADRA_RAILS.json_depth - 2)
    return text
