"""The parameters that are never arguments: credentials, and those that would change what a request is."""

import re
from typing import Any

from agents.sources.openapi.document import Document, UnusableReference, as_object, as_text

_HEADERS = frozenset(
    {
        *("authorization", "proxy-authorization", "cookie", "accept", "accept-encoding", "content-type"),
        *("host", "forwarded", "x-forwarded-host", "x-original-url", "x-rewrite-url"),
        *("connection", "content-length", "expect", "te", "trailer", "transfer-encoding", "upgrade"),
        *("x-http-method", "x-http-method-override", "x-method-override", "idempotency-key"),
    }
)
METHOD_OVERRIDE = "_method"
"""In a query or a form, this makes some frameworks take a request for another method's."""

_CREDENTIAL_NAME = re.compile(r"(x[-_])?(api[-_]?(key|token)|(access|auth|private)[-_]?token)", re.I)
_DESCRIBES_CREDENTIAL = re.compile(r"\b(auth(entication|orization)?|access|api|bearer|oauth|bot) (token|key)", re.I)


class Reserved:
    def __init__(self, document: Document) -> None:
        root = document.root
        schemes = root.get("securityDefinitions") or as_object(root.get("components")).get("securitySchemes")
        self._keys: set[tuple[str, str]] = set()
        for given in as_object(schemes).values():
            try:
                scheme = document.resolve(given)
            except UnusableReference:
                continue
            if scheme.get("type") == "apiKey":
                self._keys.add((as_text(scheme.get("in")), as_text(scheme.get("name")).lower()))
        self.in_query = {name for place, name in self._keys if place == "query"}

    def has_parameter(self, parameter: dict[str, Any], beside: list[dict[str, Any]]) -> bool:
        place, name = parameter["in"], parameter["name"].lower()
        if place == "path":
            return False
        if (place, name) in self._keys or name == METHOD_OVERRIDE or _CREDENTIAL_NAME.fullmatch(name):
            return True
        if place == "header":
            return name in _HEADERS or name == "token"
        if name == "client_secret":  # alone, as in Stripe, it names an object
            return any(other["name"] == "client_id" for other in beside)
        # Slack's is a credential. Another service's may be a cursor, or an invitation's.
        description = as_text(parameter.get("description"))
        return name == "token" and (not description or bool(_DESCRIBES_CREDENTIAL.search(description)))


def is_credential_field(name: str, schema: dict[str, Any]) -> bool:
    """Return whether a form's field is the caller's own token. Any other field is data, whatever its name."""
    is_named_so = name.lower() == "token" or _CREDENTIAL_NAME.fullmatch(name)
    return bool(is_named_so and _DESCRIBES_CREDENTIAL.match(as_text(schema.get("description"))))
