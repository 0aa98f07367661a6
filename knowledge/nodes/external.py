"""Nodes that bring in text from a file or the web."""

import asyncio
import mimetypes
from collections.abc import Awaitable, Callable, Iterable
from pathlib import PurePosixPath
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from django.conf import settings
from pydantic import Field, model_validator

from flows.graph.spec import Finding
from flows.graph.templates import InputKey, Text
from flows.nodes.contract import Done, Node, NodeError, Step
from flows.services import provenance
from knowledge import readers
from knowledge.nodes.facts import Limit
from qadra.core import storage
from qadra.core.actors import Actor


class ReadDocument(Node):
    """Reads the text of a file or a web page.

    It reads PDF, Word, Excel, PowerPoint, OpenDocument, HTML and mail as Markdown, and text and CSV as they are. Scans
    and photos need the extra `ocr`.
    """

    category = "Knowledge"
    keywords = ("file", "pdf")
    headline = ("file", "url")
    result = "`{title, text}`"

    file: InputKey | None = Field(None, description="The key of state that holds a `file` field.")
    url: Text | None = Field(None, description="Or a URL. Private addresses need `QADRA_HTTP_ALLOW`.")
    encoding: Text = Field(Text(""), description="Of a text that is not UTF-8, such as `cp1252`.")

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.file is None) == (self.url is None):
            raise ValueError('it needs either "file" or "url"')
        return self

    def run(self, step: Step) -> Awaitable[Done]:
        encoding = self.encoding.render(step.scope)
        if self.url:
            escape = str if self.url.is_whole else lambda text: quote(text, safe="")
            provenance.record_untrusted(step.context.root_id, "a web page")
            return _fetch(step, self.url.render(step.scope, escape), encoding)
        assert self.file
        actor, reference = step.context.actor(), self.file.evaluate(step.scope)
        file = storage.readable(actor, reference, execution_id=step.context.execution_id)
        provenance.record_untrusted(step.context.root_id, "an uploaded file")
        kind = readers.kind_of(file.name)
        return _read(step, file.name, kind, file.content, encoding)


async def _fetch(step: Step, url: str, encoding: str) -> Done:
    from qadra.connections import http  # aiohttp is slow to import

    reply = await http.send(http.Request(url=url), max_bytes=settings.QADRA_MAX_FILE_BYTES)
    parts = urlsplit(url.strip())
    name = PurePosixPath(unquote(parts.path)).name or parts.hostname or "the page"
    if reply.status >= 400:
        message = f"{name}: {parts.hostname} answered with HTTP {reply.status}"
        raise NodeError(message, details=reply.details(), retry_at=reply.retry_at())
    kind = readers.KINDS.get(mimetypes.guess_extension(reply.content_type) or "?") or readers.kind_of(name)
    return await _read(step, name, kind, lambda: reply.body, encoding or reply.charset)


async def _read(step: Step, name: str, kind: str, content: Callable[[], bytes], encoding: str) -> Done:
    kind, is_over = readers.TEXT if kind == readers.CSV else kind, False

    def checkpoint() -> None:
        if is_over:  # a step that was cancelled or timed out must not keep other files from OCR
            raise asyncio.CancelledError

    try:
        extracted = await asyncio.to_thread(lambda: readers.read(name, kind, content(), encoding, checkpoint))
    finally:
        is_over = True
    note = "; ".join(extracted.warnings[:5]) or None
    return step.done({"title": extracted.title or name, "text": extracted.text}, note=note)


class Research(Node):
    """Searches the web.

    It needs `EXA_API_KEY` or `SEARXNG_URL`. The query leaves the installation.
    """

    category = "Knowledge"
    keywords = ("web", "search")
    headline = ("query",)
    result = "a list of `{title, url, text}`"

    query: Text = Field(description="What to search for.")
    limit: Limit = Field(Limit(5), description="The most results.")

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        if not (settings.EXA_API_KEY or settings.SEARXNG_URL):
            yield Finding(None, "no web search is set up; set EXA_API_KEY or SEARXNG_URL", awaits_setup=True)

    def run(self, step: Step) -> Awaitable[Done]:
        from knowledge import research  # aiohttp is slow to import

        async def search(query: str, limit: int) -> Done:
            results, note = await research.search(query, limit)
            return step.done(results, note=note)

        provenance.record_untrusted(step.context.root_id, "a web search")
        return search(self.query.render(step.scope), self.limit.render(step.scope))
