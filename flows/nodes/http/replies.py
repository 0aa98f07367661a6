"""A reply, as the Http node's result or its failure."""

import re
from typing import TYPE_CHECKING, Any

from flows.graph.rails import Rails
from flows.nodes.contract import NodeError
from qadra.connections import Credentials
from qadra.core import jsonvalues
from qadra.core.charsets import Undecodable
from qadra.core.errors import Invalid, QadraError

if TYPE_CHECKING:
    from qadra.connections.http import Reply

MAX_SUMMARY_CHARACTERS = 2_000
BINARY_NOTE = 'The reply is not text, so its body is null. If it is text after all, set "encoding".'

_TEXT_TYPE = re.compile(r"^text/|[/+-](json|ndjson|jsonl|xml|yaml|csv|javascript|urlencoded)$")


def result_of(
    reply: "Reply", method: str, rails: Rails, credentials: Credentials | None, failure: type[QadraError] = NodeError
) -> dict[str, Any]:
    """Return `{status, headers, body, url}`, or raise `failure`."""
    from qadra.connections import request_urls  # yarl is slow to import

    url = request_urls.concealed(credentials, reply.url) if credentials else reply.url
    if reply.status >= 400:
        message = f"{method} was answered with HTTP {reply.status}: {reply.excerpt()}".rstrip(": ")
        raise failure(message, details=reply.details(), retry_at=reply.retry_at())
    try:
        return {"status": reply.status, "headers": reply.headers, "body": _body(reply, rails), "url": url}
    except Undecodable as error:
        message = f'{error.message}; set "encoding" to the one that it is in, such as utf-8 or cp1252'
    except jsonvalues.TooDeep:
        raise rails.exceeded("json_depth", "the reply") from None
    except Invalid as error:
        message = f"the reply says that it is JSON, but is {error.message}"
    raise failure(message, details=reply.details())


def shown(result: dict[str, Any]) -> dict[str, Any]:
    """Return the parts of a result that a flow reads."""
    return {"status": result["status"], "headers": result["headers"], "body": result["body"]}


def summary(result: dict[str, Any]) -> dict[str, Any]:
    """Return what a list of calls shows of a result."""
    is_short = len(text := jsonvalues.dumps(result["body"])) <= MAX_SUMMARY_CHARACTERS
    return {"status": result["status"], "body": result["body"] if is_short else f"{text[:MAX_SUMMARY_CHARACTERS]}…"}


def note_on(result: dict[str, Any]) -> str | None:
    """Return what a reader of the execution should know about a result."""
    return BINARY_NOTE if result["body"] is None and "json" not in result["headers"].get("content-type", "") else None


def _body(reply: "Reply", rails: Rails) -> Any:
    try:
        text = reply.text()
    except Undecodable:
        declared = reply.headers.get("content-type", "").lower()
        if not declared or "charset" in declared or _TEXT_TYPE.search(reply.content_type):
            raise
        return None
    return jsonvalues.loads(text, max_depth=rails.json_depth) if reply.body and reply.is_json else text
