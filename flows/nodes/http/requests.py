"""A request as JSON values: what a node's templates give, a tool takes and an approval keeps."""

import re
from operator import not_
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args
from urllib.parse import quote
from uuid import UUID

from pydantic import Field, StringConstraints, model_validator

from flows.graph.templates import as_text
from qadra import connections
from qadra.connections import forms
from qadra.core import jsonvalues
from qadra.core.file_references import MAX_FILES, is_file_id
from qadra.core.schemas import StrictRequestModel

if TYPE_CHECKING:
    from qadra.connections.http import Request

MethodName = Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]
METHODS: tuple[str, ...] = get_args(MethodName)

HeaderName = Annotated[str, StringConstraints(pattern=f"^{connections.HEADER_NAME.pattern}$")]
BodyFormat = Literal["json", "form", "text", "multipart", "file"]

_CONTENT_TYPES = {"json": "application/json", "form": forms.CONTENT_TYPE, "text": "text/plain; charset=utf-8"}
_BODY_TYPES: dict[str, Any] = {"form": dict, "text": str, "multipart": dict | None, "file": str}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class RequestValues(StrictRequestModel):
    method: MethodName
    url: str = Field("", description="A path under the connection's URL.")
    query: dict[str, Any] = Field({}, description="A list repeats its key, and a null leaves it out.")
    headers: dict[HeaderName, str] = {}
    body: Any = None
    body_format: BodyFormat | None = Field(
        None, description="How the body is sent. By default, as JSON. With `file`, the body is a stored file's id."
    )
    encoding: str = Field("", description="Of a reply that gives none or a wrong one.")
    # These are left out unless set. An approval is bound to the exact arguments, and older ones lack them.
    files: dict[str, list[str]] = Field(
        {}, exclude_if=not_, description="The ids of stored files, by field. The body then holds the other fields."
    )
    download: bool = Field(False, exclude_if=not_, description="Keep the reply as a file, whatever it is.")

    @model_validator(mode="after")
    def _has_a_fitting_body(self) -> Self:
        if not isinstance(self.body, _BODY_TYPES.get(self.sent_as or "", object)):
            raise ValueError(f"a {self.sent_as} body cannot be {jsonvalues.kind(self.body)}")
        return self

    @model_validator(mode="after")
    def _can_send_its_files(self) -> Self:
        if self.files and self.sent_as != "multipart":
            raise ValueError(f'"files" cannot be sent with a {self.sent_as} body')
        if self.sends_files and self.method in ("GET", "HEAD"):
            raise ValueError(f'a {self.method} cannot send a file; set "method"')
        if len(ids := self.file_ids()) > MAX_FILES:
            raise ValueError(f"it has {len(ids):,} files, and the limit is {MAX_FILES}")
        if not all(is_file_id(file_id) for _, file_id in ids):
            raise ValueError("a file must be given by its id")
        for name in self.files:
            # It could replace an amount that a rule or an approver has read.
            if not name or any(key in (name, name.partition("[")[0]) for key in self.body or ()):
                raise ValueError(f'the file "{name[:100]}" needs a name that no other field of the form has')
        return self

    @property
    def sent_as(self) -> BodyFormat | None:
        return self.body_format or ("multipart" if self.files else None if self.body is None else "json")

    @property
    def sends_files(self) -> bool:
        return self.sent_as in ("multipart", "file")

    def file_ids(self) -> list[tuple[str, str]]:
        """Return each file's field and id. A file that is the whole body has no field."""
        if self.sent_as == "file":
            return [("", self.body)]
        return [(name, file_id) for name, ids in self.files.items() for file_id in ids]

    def request(self, idempotency_key: UUID | None) -> "Request":
        """Return the request, but for its files, which `uploads.with_files` adds."""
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
            case "form" | "multipart":  # so that a field which overrides the method is seen in either
                return forms.encode(self.body or {})
            case "text":
                return self.body.encode()
        return None


def _escape_for_header(text: str) -> str:
    return _CONTROL.sub(lambda control: quote(control.group()), text.strip())
