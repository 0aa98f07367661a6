"""A reply, as the Http node's result or its failure."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.conf import settings

from flows.graph.rails import Rails
from flows.nodes.contract import NodeError
from flows.nodes.http import downloads
from flows.nodes.http.requests import RequestValues
from qadra.connections import Credentials
from qadra.core import computing, db, file_references, jsonvalues, large_values
from qadra.core.charsets import Undecodable
from qadra.core.errors import Invalid, QadraError
from qadra.core.storage import StoredFile

if TYPE_CHECKING:
    from qadra.connections.http import Reply

MAX_SUMMARY_CHARACTERS = 2_000
NO_TEXT_NOTE = 'The reply is only in "file", as it is too large for state or needs its "encoding" set.'

Keep = Callable[[str, bytes], StoredFile]
"""Stores a download, given its name and its bytes. It may use the database."""


@dataclass(frozen=True)
class ReplyReader:
    """Makes the result of one request from its reply."""

    values: RequestValues
    rails: Rails
    keep: Keep

    @property
    def max_bytes(self) -> int:
        return max(self.rails.state_bytes, settings.QADRA_MAX_FILE_BYTES)

    async def result_of(
        self, reply: "Reply", credentials: Credentials | None, failure: type[QadraError] = NodeError
    ) -> dict[str, Any]:
        """Return `{status, headers, body, url}`, with `file` if the reply is a download, or raise `failure`."""
        from qadra.connections import request_urls  # yarl is slow to import

        url = request_urls.concealed(credentials, reply.url) if credentials else reply.url
        if reply.status >= 400:
            message = f"{self.values.method} was answered with HTTP {reply.status}: {reply.excerpt()}".rstrip(": ")
            raise failure(message, details=reply.details(), retry_at=reply.retry_at())
        if reply.is_json and not self.values.download:
            await large_values.wait_for_room(large_values.PARSING, len(reply.body))
        if self.values.download or downloads.is_download(reply):
            contents = await db.off_loop(self._as_file)(reply, url, failure)
        else:
            contents = await computing.off_loop_if_large(reply.body, self._as_text, reply, failure)
        return {"status": reply.status, "headers": reply.headers, **contents, "url": url}

    def _as_text(self, reply: "Reply", failure: type[QadraError]) -> dict[str, Any]:
        if len(reply.body) > self.rails.state_bytes:
            exceeded = self.rails.exceeded("state_bytes", "the reply")
            raise exceeded if failure is NodeError else failure(exceeded.message)
        try:
            return {"body": self._body(reply)}
        except Undecodable as error:
            message = f'{error.message}; set "encoding" to the one that it is in, such as utf-8 or cp1252'
        except jsonvalues.TooDeep:
            raise self.rails.exceeded("json_depth", "the reply") from None
        except Invalid as error:
            message = f"the reply says that it is JSON, but is {error.message}"
        raise failure(message, details=reply.details())

    def _as_file(self, reply: "Reply", url: str, failure: type[QadraError]) -> dict[str, Any]:
        """Store a download. One that is text keeps its `body` too, if state could hold that."""
        body = None
        if len(reply.body) <= self.rails.state_bytes and not self.values.download:
            if reply.is_json:
                body = self._as_text(reply, failure)["body"]
            else:
                with suppress(Undecodable):
                    body = reply.text()
        if reply.is_redacted and reply.is_mislabelled:
            raise failure("the reply is a file that holds a secret of the connection, so it is not kept")
        try:
            return {"body": body, "file": self.keep(downloads.name_of(reply, url), reply.body).reference()}
        except QadraError as error:
            raise failure(f"the reply cannot be kept: {error.message}") from None

    def _body(self, reply: "Reply") -> Any:
        text = reply.text()
        return jsonvalues.loads(text, max_depth=self.rails.json_depth) if reply.body and reply.is_json else text


def shown(result: dict[str, Any]) -> dict[str, Any]:
    """Return the parts of a result that a flow reads."""
    return {key: result[key] for key in ("status", "headers", "body", "file") if key in result}


def summary(result: dict[str, Any]) -> dict[str, Any]:
    """Return what a list of calls shows of a result."""
    is_short = len(text := jsonvalues.dumps(result["body"])) <= MAX_SUMMARY_CHARACTERS
    return {"status": result["status"], "body": result["body"] if is_short else f"{text[:MAX_SUMMARY_CHARACTERS]}…"}


def note_on(result: dict[str, Any], values: RequestValues) -> str | None:
    """Return what a reader of the execution should know about a request and its result."""
    if values.sent_as == "form" and any(map(file_references.listed, values.body.values())):
        return 'A file in "form" is sent as its name and size. To send the file itself, put it in "files".'
    is_labelled_text = downloads.TEXT_TYPE.search(result["headers"].get("content-type", "").partition(";")[0])
    lacks_body = "file" in result and result["body"] is None and not values.download
    return NO_TEXT_NOTE if lacks_body and is_labelled_text else None
