"""What a document's operations are converted to."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

MAX_DOCUMENT_BYTES = 32_000_000
BODY = "body"
"""The name of the argument that holds a request's body."""

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

Place = Literal["path", "query", "header", "cookie"]


class _Stored(BaseModel):
    """A stored format: a field may be added, with a default, and none may be changed."""

    model_config = ConfigDict(defer_build=True)


class Style(_Stored):
    """How a value is written, in the words of OpenAPI 3. Swagger adds `tabDelimited`, and `json` is for JSON text."""

    name: str = "form"
    explode: bool = True
    allows_reserved: bool = False


class Parameter(_Stored):
    name: str
    place: Place
    style: Style = Style()


class Body(_Stored):
    media_type: str
    format: Literal["json", "form", "multipart", "raw"]
    styles: dict[str, Style] = {}
    """Of the fields of a form that have one."""
    files: list[str] = []
    """The fields that take files."""


class Operation(_Stored):
    """How an operation's arguments become a request."""

    method: str
    path: str
    summary: str = ""
    description: str = ""
    parameters: dict[str, Parameter] = {}
    """By the name of each one's argument."""
    body: Body | None = None
    credentials: list[str] = []
    """The names, in lower case, that no argument may put in the query or a form."""

    @property
    def is_read_only(self) -> bool:
        return self.method in ("GET", "HEAD")


@dataclass(kw_only=True)
class Converted:
    name: str
    """Its tool's, without the connection's."""
    operation: Operation
    schema: dict[str, Any]
    digest: str
    outline: dict[str, Any] | None = None
    """The schema as lists show it, in a large document."""


@dataclass(kw_only=True)
class Conversion:
    title: str
    base_path: str
    operations: list[Converted] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def without_properties(schema: dict[str, Any], names: list[str]) -> dict[str, Any]:
    kept = dict(schema)
    if names and "properties" in schema:
        kept["properties"] = {name: inner for name, inner in schema["properties"].items() if name not in names}
    if names and "required" in schema:
        kept["required"] = [name for name in schema["required"] if name not in names]
    return kept
