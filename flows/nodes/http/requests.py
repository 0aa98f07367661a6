"""A request as JSON values: what a node's templates give, a tool takes and an approval keeps."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args
from urllib.parse import quote
from uuid import UUID

from pydantic import Field, StringConstraints, model_validator

from flows.graph.templates import as_text
from qadra import connections
from qadra.connections import forms
from qadra.core import jsonvalues
from qadra.core.schemas import StrictRequestModel

if TYPE_CHECKING:
    from qadra.connections.http import Request

MethodName = Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]
METHODS: tuple[str, ...] = get_args(MethodName)

HeaderName = Annotated[str, StringConstraints(pattern=f"^{connections.HEADER_NAME.pattern}$")]
BodyFormat = Literal["json", "form", "text"]

_CONTENT_TYPES = {"json": "application/json", "form": forms.CONTENT_TYPE, "text": "text/plain; charset=utf-8"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class RequestValues(StrictRequestModel):
    method: MethodName
    url: str = Field("", description="A path under the connection's URL.")
    query: dict[str, Any] = Field({}, description="A list repeats its key, and a null leaves it out.")
    headers: dict[HeaderName, str] = {}
    body: Any = None
    body_format: BodyFormat | None = Field(None, description="How the body is sent. By default, as JSON.")
    encoding: str = Field("", description="Of a reply that gives none or a wrong one.")

    @model_validator(mode="after")
    def _has_a_fitting_body(self) -> Self:
        wanted = {"form": dict, "text": str}.get(self.body_format or "json", object)
        if not isinstance(self.body, wanted):
            raise ValueError(f"a {self.body_format} body cannot be {jsonvalues.kind(self.body)}")
        return self

    @property
    def sent_as(self) -> BodyFormat | None:
        return self.body_format or (None if self.body is None else "json")

    def request(self, idempotency_key: UUID | None) -> "Request":
        from qadra.connections.http import Request  # aiohttp is slow to import, and most commands never call out

        explicit = {name: _escape_for_header(value) for name, value in self.headers.items()}
        implied = {
            "Content-Type": _CONTENT_TYPES.get(self.sent_as or ""),
            "Idempotency-Key": str(idempotency_key) if idempotency_key and self.method != "GET" else None,
        }
        taken = {name.lower() for name in explicit}
        return Request(
            url=self.url,
            method=self.method,
            headers=explicit | {name: value for name, value in implied.items() if value and name.lower() not in taken},
            query=[
                (key, as_text(item))
                for key, value in self.query.items()
                for item in (value if isinstance(value, list) else [value])
                if item is not None
            ],
            body=self._encoded_body(),
            encoding=self.encoding,
        )

    def _encoded_body(self) -> bytes | None:
        match self.sent_as:
            case "json":
                return jsonvalues.dumps(self.body).encode()
            case "form":
                return forms.encode(self.body)
            case "text":
                return self.body.encode()
        return None


def _escape_for_header(text: str) -> str:
    return _CONTROL.sub(lambda control: quote(control.group()), text.strip())
