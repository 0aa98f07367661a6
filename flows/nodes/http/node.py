import re
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import quote

from pydantic import Field, StringConstraints, model_validator

from flows.graph.keys import Name, widget
from flows.graph.templates import Scope, Text, Value, as_text
from flows.nodes import connecting
from flows.nodes.basic import Object
from flows.nodes.contract import Done, Node, NodeError, Step
from flows.nodes.http import replies
from qadra import connections
from qadra.connections import charsets
from qadra.connections.client import ConnectionClient
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

if TYPE_CHECKING:
    from qadra.connections.http import Request

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")

HeaderName = Annotated[str, StringConstraints(pattern=f"^{connections.HEADER_NAME.pattern}$")]
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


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


class Http(Node):
    """Calls an HTTP service.

    A status of 400 or more fails the attempt. A request that is not a GET carries an `Idempotency-Key` that is the same
    for every attempt of one visit. Private and loopback addresses need a connection, or `QADRA_HTTP_ALLOW`.
    """

    category = "Data"
    keywords = ("api", "rest", "request", "webhook")
    headline = ("url", "connection")
    result = "`{status, headers, body}`, with header names in lower case and a JSON body parsed"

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
    body: Annotated[Text | None, widget("multiline")] = Field(None, description="A text body.")
    encoding: Encoding | None = Field(None, description="Of a reply that gives none or a wrong one, such as `cp1252`.")

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if not (self.url.source or self.connection):
            raise ValueError('"url" is required')
        if self.json_ and self.body:
            raise ValueError('it takes "json" or "body", not both')
        if self.url.source.startswith("{{") and not (self.url.is_whole or self.connection):
            raise ValueError("url: a value filled in is escaped, so it cannot begin a URL; write {{ base ~ '/path' }}")
        has_scheme = self.url.source.strip().lower().startswith(("http://", "https://"))
        if self.url.is_literal and not (self.connection or has_scheme):
            raise ValueError("url: must start with http:// or https://")
        self._body_as_json()
        return self

    def run(self, step: Step) -> Awaitable[Done]:
        from qadra.connections.http import Request  # aiohttp is slow to import, and most commands never call out

        scope = step.scope
        method = self.method.render(scope).upper()
        if method not in METHODS:
            raise NodeError(f'the method must be one of {", ".join(METHODS)}, not "{method[:20]}"')
        body, content_type = self._body(scope)
        explicit = {name: _escape_for_header(value.render(scope)) for name, value in self.headers.items()}
        idempotency_key = None if method == "GET" else str(step.idempotency_key)
        implied = {"Content-Type": content_type, "Idempotency-Key": idempotency_key}
        taken = {name.lower() for name in explicit}
        request = Request(
            url=self.url.render(scope, str if self.url.is_whole else _escape_for_url),
            method=method,
            headers=explicit | {name: value for name, value in implied.items() if value and name.lower() not in taken},
            query=[
                (key, as_text(item))
                for key, value in self.query.fill(step).items()
                for item in (value if isinstance(value, list) else [value])
                if item is not None
            ],
            body=None if body is None else body.encode(),
            encoding=self.encoding.render(scope) if self.encoding else "",
            may_resend=True,
        )
        return _send(step, request, connecting.client_for(self, step, self.connection))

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

    def _body(self, scope: Scope) -> tuple[str | None, str | None]:
        if structure := self._body_as_json():
            return jsonvalues.dumps(structure.render(scope)), "application/json"
        if self.body is None:
            return None, None
        is_form = "x-www-form-urlencoded" in self._declared_type() and not self.body.is_whole
        text = self.body.render(scope, (lambda value: quote(value, safe="")) if is_form else str)
        return text, "text/plain; charset=utf-8"


async def _send(step: Step, request: "Request", client: ConnectionClient | connecting.PublicClient) -> Done:
    rails = step.scope.rails
    try:
        reply = await client.send(request, max_bytes=rails.state_bytes)
    except jsonvalues.TooLarge:
        raise rails.exceeded("state_bytes", "the reply") from None
    result = replies.result_of(reply, request.method, rails)
    return step.done(result, note=replies.note_on(result))


def _escape_for_url(text: str) -> str:
    if text in (".", ".."):
        raise NodeError(f'the value "{text}" would change the path of the URL; if it is a parameter, put it in "query"')
    return quote(text, safe=":" * bool(re.fullmatch(r"[\w.-]+:\d+", text)))  # it may be a host with its port


def _escape_for_header(text: str) -> str:
    return _CONTROL.sub(lambda control: quote(control.group()), text.strip())
