import re
from collections.abc import Awaitable, Iterable
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import BeforeValidator, Field, model_validator

from flows.graph.keys import Name, widget
from flows.graph.spec import Finding
from flows.graph.templates import Text, Value
from flows.nodes import connecting, file_option
from flows.nodes.basic import Object
from flows.nodes.contract import Done, Node, NodeError, Step
from flows.nodes.http import pages, uploads
from flows.nodes.http.requests import METHODS, BodyFormat, HeaderName, RequestValues
from flows.nodes.http.sending import Sender
from qadra.core import charsets, file_references, jsonvalues
from qadra.core.errors import Invalid
from qadra.core.schemas import parse


class Method(Text):
    json_schema = {**Text.json_schema, "examples": list(METHODS)}

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if self.is_literal and self.source.upper() not in METHODS:
            raise ValueError(f"must be one of {', '.join(METHODS)}")


class Encoding(Text):
    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if self.is_literal and self.source and not charsets.codec(self.source):
            raise ValueError(f'there is no encoding "{self.source[:40]}"')


class JsonBody(Value):
    """JSON that was written as text is parsed first, so that no value filled in can break out of its string."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, str) and re.match(r'\s*(\[|\{\s*["}])', source):
            try:
                source = jsonvalues.loads(source)
            except Invalid as error:
                hint = 'Put each template in quotes: "{{ n }}" keeps its type'
                raise ValueError(f"{error.message}. {hint}") from None
        super().__init__(source)


def _switched(value: Any) -> Any:
    """Take `true` for pagination with its defaults, and `false` for none."""
    return {} if value is True else None if value is False else value


class Http(Node):
    """Calls an HTTP service.

    A status of 400 or more fails the attempt. A request that is not a GET carries an `Idempotency-Key` that is the same
    for every attempt of one visit. Private and loopback addresses need a connection, or `QADRA_HTTP_ALLOW`. If
    its connection's writes need approval, a write waits for it, and fails if it is rejected.
    """

    category = "Data"
    keywords = ("api", "rest", "request", "webhook", "form", "pages", "upload", "download")
    headline = ("url", "connection")
    result = "`{status, headers, body}`, with header names in lower case and JSON parsed, and `file` for a download"

    url: Text = Field(Text(""), description="With a connection, a path under its URL. Values filled in are escaped.")
    method: Method = Field(Method("GET"), description="GET, POST, PUT, PATCH, DELETE, HEAD or OPTIONS.")
    connection: Annotated[Name | None, widget("connection")] = Field(
        None, description="An `http` or `prometheus` one. It adds its URL and credentials, which never reach state."
    )
    headers: Annotated[dict[HeaderName, Text], widget("values")] = Field(
        {}, description="Keep secrets in a connection."
    )
    query: Object = Field(Object({}), description="A list repeats its key, and a null leaves it out.")
    json_: JsonBody | None = Field(None, alias="json", description="A JSON body.")
    form: Object | None = Field(None, description="A form body. A list repeats its key, and an object nests: `a[b]=c`.")
    body: Annotated[Text | None, widget("multiline")] = Field(
        None, description="A text body, or one file: `{{ scan }}`."
    )
    files: Object | None = Field(None, description="Files to send beside `form`, one or a list for each field.")
    download: bool = Field(False, description="Keep the reply as `file`, even if its headers call it plain text.")
    encoding: Encoding | None = Field(None, description="Of a reply that gives none or a wrong one, such as `cp1252`.")
    paginate: Annotated[pages.Paginate | None, BeforeValidator(_switched)] = Field(
        None, description="Fetch every page. `body` then lists all their items, beside `pages` and `has_more`."
    )

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if not (self.url.source or self.connection):
            raise ValueError('"url" is required')
        if self.json_ and self.body:
            raise ValueError('it takes "json" or "body", not both')
        if self.form and (self.json_ or self.body):
            raise ValueError(f'it takes "form" or "{"json" if self.json_ else "body"}", not both')
        has_files = bool(self.files and self.files.source)
        if has_files and (self.json_ or self.body):
            raise ValueError(f'"files" go with "form", not with "{"json" if self.json_ else "body"}"')
        if has_files and self.method.is_literal and self.method.source.upper() in ("GET", "HEAD"):
            raise ValueError('"files" need a "method" that sends a body, such as POST')
        if self.paginate and self.download:
            raise ValueError('it takes "paginate" or "download", not both')
        if self.paginate and self.paginate.cursor_in == "body" and not (self.form or self._body_as_json()):
            raise ValueError('paginate: a cursor in the body needs "json" or "form"')
        if self.url.source.startswith("{{") and not (self.url.is_whole or self.connection):
            raise ValueError("url: a value filled in is escaped, so it cannot begin a URL; write {{ base ~ '/path' }}")
        has_scheme = self.url.source.strip().lower().startswith(("http://", "https://"))
        if self.url.is_literal and not (self.connection or has_scheme):
            raise ValueError("url: must start with http:// or https://")
        self._body_as_json()
        return self

    @property
    def replays_calls(self) -> bool:  # type: ignore[override]
        return self.paginate is not None

    def run(self, step: Step) -> Awaitable[Done]:
        scope = step.scope
        method = self.method.render(scope).upper()
        if method not in METHODS:
            raise NodeError(f'the method must be one of {", ".join(METHODS)}, not "{method[:20]}"')
        body, body_format = self._body(step)
        files = self.files.fill(step) if self.files else {}
        parts = {
            "method": method,
            "url": self.url.render(scope, str if self.url.is_whole else _escape_for_url),
            "query": self.query.fill(step),
            "headers": {name: value.render(scope) for name, value in self.headers.items()},
            "body": body,
            "body_format": "multipart" if files else body_format,
            "encoding": self.encoding.render(scope) if self.encoding else "",
            "files": {name: ids for name, value in files.items() if (ids := uploads.ids_of(name, value))},
            "download": self.download,
        }
        values = parse(RequestValues, parts)
        if self.paginate:
            return pages.fetch_all(self.paginate, values, Sender(self, step), step, connected=bool(self.connection))
        return Sender(self, step).single(values)

    def config_warnings(self) -> Iterable[Finding]:
        written = self.files.source if self.files else None
        return file_option.warnings(written.values() if isinstance(written, dict) else [])

    def local_names(self, option: str) -> frozenset[str]:
        return frozenset({"page"} if option == "paginate" else ())

    def connection_refusal(self, name: str, kind: str) -> str | None:
        return connecting.http_refusal(name, kind)

    def _declared_type(self) -> str:
        declared = (value.source for name, value in self.headers.items() if name.lower() == "content-type")
        return next(declared, "").lower()

    def _body_as_json(self) -> Value | None:
        if self.body and not self.body.is_literal and not self.body.is_whole:
            declared = self._declared_type()
            if "json" in declared or (not declared and re.match(r'\s*(\[\s*)?\{\s*"', self.body.source)):
                return JsonBody(self.body.source)
        return self.json_

    def _body(self, step: Step) -> tuple[Any, BodyFormat | None]:
        if structure := self._body_as_json():
            return structure.render(step.scope), "json"
        if self.form:
            return self.form.fill(step), "form"
        if self.body is None:
            return None, None
        if self.body.is_whole and file_references.is_file(value := Value(self.body.source).render(step.scope)):
            return value["id"], "file"
        is_form = "x-www-form-urlencoded" in self._declared_type() and not self.body.is_whole
        return self.body.render(step.scope, (lambda value: quote(value, safe="")) if is_form else str), "text"


def _escape_for_url(text: str) -> str:
    if text in (".", ".."):
        raise NodeError(f'the value "{text}" would change the path of the URL; if it is a parameter, put it in "query"')
    return quote(text, safe=":" * bool(re.fullmatch(r"[\w.-]+:\d+", text)))  # it may be a host with its port
