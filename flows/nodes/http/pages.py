"""Fetching every page of a list. Each page is a recorded call, so no crash or retry fetches it again."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, model_validator

from flows.graph.keys import Name
from flows.graph.spec import Config
from flows.graph.templates import Expression, Integer, Scope, TemplateError
from flows.nodes.contract import Done, NodeError, Step
from flows.nodes.errors import Final
from flows.nodes.http import replies
from flows.nodes.http.requests import RequestValues
from flows.nodes.http.sending import Result, Sender
from qadra.core import computing, jsonvalues
from qadra.core.errors import Invalid

_LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;\s]*))')


class PageCount(Integer):
    most = 10_000


class Paginate(Config):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"x-widget": "paginate"})

    next: Expression | None = Field(
        None,
        description="The next URL or cursor, such as `page.body.next`. The pages end when it is null.",
    )
    cursor: Name | None = Field(None, description="The parameter that takes `next`, if that is no URL.")
    cursor_in: Literal["query", "body"] = Field("query", description="In a body, `cursor` can be a path: `a.b`.")
    items: Expression = Field(Expression("page.body"), description="A page's list, such as `page.body.data`.")
    max_pages: PageCount = Field(PageCount(100), description="The node fails if there are more.")
    stop_at_limit: StrictBool = Field(False, description="At `max_pages`, end with `has_more` set instead of failing.")

    @model_validator(mode="after")
    def _has_a_cursor_to_send(self) -> Self:
        if self.cursor and not self.next:
            raise ValueError('"cursor" needs "next", the expression that gives its value')
        return self


@dataclass(frozen=True)
class _Page:
    items: list[Any]
    following: RequestValues | None
    size: int


async def fetch_all(paginate: Paginate, first: RequestValues, sender: Sender, step: Step, *, connected: bool) -> Done:
    rails, max_pages = step.scope.rails, paginate.max_pages.render(step.scope)
    values, number, size = first, 0, 0
    items: list[Any] = []
    asked: dict[str, int] = {}
    while True:
        number += 1
        if (earlier := asked.setdefault(values.model_dump_json(), number)) != number:
            raise Final(f"paginate: page {number - 1} leads back to page {earlier}, so the pages would never end")
        key, read = f"page/{number}", _Reader(paginate, values, number, step.scope, connected).read
        result = await sender.recorded(key, values, step.idempotency_key_for(key), name=f"page {number}", check=read)
        page = await read(result)
        items += page.items
        if (size := size + page.size) > rails.state_bytes:
            raise rails.exceeded("state_bytes", f"its first {number} pages")
        if page.following is None or (number == max_pages and paginate.stop_at_limit):
            counts = {"pages": number, "has_more": page.following is not None}
            return step.done({"status": result["status"], "headers": result["headers"], "body": items, **counts})
        if number == max_pages:
            raise Final(f'paginate: there is more after page {number:,}; raise "max_pages", or set "stop_at_limit"')
        values = page.following


@dataclass(frozen=True)
class _Reader:
    """Reads the reply to one page's request."""

    paginate: Paginate
    values: RequestValues
    number: int
    scope: Scope
    connected: bool

    async def read(self, result: Result) -> _Page:
        return await computing.off_loop(self._read, result)  # a template may take seconds, which would stall the loop

    def _read(self, result: Result) -> _Page:
        page = {**replies.shown(result), "number": self.number}
        scope = replace(self.scope, names={**self.scope.names, "page": page})
        size = jsonvalues.size(result["body"])
        if result["status"] == 204:
            return _Page([], None, size)
        try:
            items = self.paginate.items.as_list(scope)
        except TemplateError as error:
            raise self._error(f'{error.message}; "items" must give a list, as `page.body.data` might') from None
        try:
            lead = self.paginate.next.evaluate(scope) if self.paginate.next else _next_link(result["headers"])
        except TemplateError as error:
            raise self._error(f'{error.message}; if the last page has none, end "next" in `| default(none)`') from None
        if lead is None or lead is False or lead == "":
            return _Page(items, None, size)
        cursor = self.paginate.cursor
        return _Page(items, self._with_cursor(cursor, lead) if cursor else self._at_link(result["url"], lead), size)

    def _with_cursor(self, name: str, cursor: Any) -> RequestValues:
        from qadra.connections import request_urls  # yarl is slow to import

        if self.paginate.cursor_in == "body":
            return self.values.model_copy(update={"body": self._with_key(self.values.body, name.split("."), cursor)})
        url = request_urls.without_parameter(self.values.url, name)
        return self.values.model_copy(update={"url": url, "query": {**self.values.query, name: cursor}})

    def _with_key(self, body: Any, path: list[str], value: Any) -> dict[str, Any]:
        if not isinstance(body := {} if body is None else body, dict):
            raise self._error(f'the cursor "{path[0]}" cannot be put in {jsonvalues.kind(body)}')
        return {**body, path[0]: self._with_key(body.get(path[0]), path[1:], value) if path[1:] else value}

    def _at_link(self, came_from: str, link: Any) -> RequestValues:
        from qadra.connections import http, request_urls

        if not isinstance(link, str):
            raise self._error(f'"next" gave {jsonvalues.describe(link)}, not a URL; if it is a cursor, set "cursor"')
        try:
            url = request_urls.join(request_urls.absolute(came_from), link)
        except Invalid:
            raise self._error("it leads to something that is not an http:// or https:// URL") from None
        # A connection refuses another origin. Without one, any secret is among the node's own headers.
        is_elsewhere = not (self.connected or request_urls.same_origin(url, request_urls.absolute(self.values.url)))
        headers = http.for_another_origin(self.values.headers) if is_elsewhere else self.values.headers
        return self.values.model_copy(update={"url": str(url), "query": {}, "headers": headers})

    def _error(self, problem: str) -> NodeError:
        return NodeError(f"paginate: page {self.number}: {problem}")


def _next_link(headers: dict[str, str]) -> str | None:
    """Return the target of the `Link` whose relation is `next`, exactly as it was written."""
    for target, parameters in _LINK.findall(headers.get("link", "")):
        found = _LINK_PARAMETER.findall(parameters.lower())
        if "next" in next((quoted or bare for name, quoted, bare in found if name == "rel"), "").split():
            return target
    return None
