"""A parsed document, and the references within it. No reference is ever fetched."""

import re
from typing import Any
from urllib.parse import unquote

from qadra.core.errors import Invalid

MAX_REFERENCE_HOPS = 20


class UnusableReference(Invalid):
    """A `$ref` leads outside the document, nowhere, or only to itself."""


class Document:
    """A Swagger 2.0 or OpenAPI 3 document. Few pass a strict check, so a part of the wrong type is taken as absent."""

    def __init__(self, root: Any) -> None:
        self.root = as_object(root)
        version = str(self.root.get("openapi") or self.root.get("swagger") or "")
        if not version:
            raise Invalid('it is not an OpenAPI document, as it has neither "openapi" nor "swagger" at its top')
        if not re.match(r"(2|2\.0|3|3\.[01](\..*)?)$", version):
            raise Invalid(f"it is of version {version[:20]}, and only Swagger 2.0 and OpenAPI 3.0 and 3.1 are read")
        self.is_swagger = version.startswith("2")

    @property
    def title(self) -> str:
        return as_text(as_object(self.root.get("info")).get("title"))[:200]

    @property
    def base_path(self) -> str:
        """The path that the document puts before each operation's, or "" if it has none or leaves it open."""
        server = as_object(next(iter(as_list(self.root.get("servers"))), None))
        given = as_text(self.root.get("basePath") if self.is_swagger else server.get("url"))
        path = re.sub(r"^[^/]*//[^/]*", "", given[:500]).rstrip("/")
        return path if re.fullmatch(r"(/[\w.~-]+)+", path) else ""

    def target(self, reference: str) -> Any:
        """Return what a reference points at, which may be another."""
        if not reference.startswith("#/"):
            raise UnusableReference(f'the $ref "{reference[:200]}" leads outside the document, and is not fetched')
        found: Any = self.root
        for token in unquote(reference).split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            try:
                found = found[int(key)] if isinstance(found, list) else found[key]
            except (LookupError, TypeError, ValueError):
                raise UnusableReference(f'the $ref "{reference[:200]}" leads nowhere') from None
        return found

    def resolve(self, part: Any) -> dict[str, Any]:
        """Return an object, or the one that it refers to. What stands beside a `$ref` overrides its target."""
        found = as_object(part)
        for _ in range(MAX_REFERENCE_HOPS):
            if not isinstance(reference := found.get("$ref"), str):
                return found
            found = as_object(self.target(reference)) | {key: found[key] for key in found if key != "$ref"}
        raise UnusableReference(f'the $ref "{part["$ref"][:200]}" leads only to other references')


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""
