"""Encoding a call's arguments as a request, each for its place."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

from agents.sources.openapi import styles
from agents.sources.openapi.operations import BODY, PLACEHOLDER, Body, Operation, Parameter, Place, Style
from agents.sources.openapi.reserved import METHOD_OVERRIDE
from qadra.connections import multipart
from qadra.core import jsonvalues
from qadra.core.errors import Invalid
from qadra.core.storage import StoredFile

FindFile = Callable[[Any], StoredFile]

_IN_PATH = "/:@!$&'()*+,;=%"
_RESERVED_IN_QUERY = "/:?@!$'()*,"
"""What `allowReserved` leaves as it is. The other reserved characters would end the value, or change it."""


@dataclass(frozen=True)
class Encoder:
    """Encodes one call. A value that cannot be sent as it is raises `Invalid`."""

    operation: Operation
    arguments: dict[str, Any]
    find_file: FindFile

    def target(self) -> str:
        """Return the path and the query, which go after the connection's URL."""
        template, _, fixed_query = self.operation.path.partition("?")
        path = self._fill(template)
        segments = zip(path.split("/"), PLACEHOLDER.sub("x", template).split("/"), strict=True)
        for filled, declared in segments:
            # Some servers decode a path before they resolve it, so `a%2F..%2Fb` is refused too.
            if (declared and not filled) or {".", ".."} & set(re.split("%2F|%5C|;|%3B", filled)):
                raise Invalid(f'a value in the path {template} is empty, or has "." or ".." as a segment')
        query = [self._fill(fixed_query)] if fixed_query else []
        names = {each.name for each in self.operation.parameters.values() if each.place == "query"}
        for parameter, value in self._given("query"):
            others = names - {parameter.name.partition("[")[0]}
            query += self._fields(parameter.name, value, parameter.style, others)
        return f"{path}?{'&'.join(query)}" if query else path

    def headers(self) -> dict[str, str]:
        headers = {each.name: styles.inline(each.name, value, each.style, str) for each, value in self._given("header")}
        for name, text in headers.items():
            if not text.replace("\t", " ").isprintable():
                raise Invalid(f'the header "{name}" cannot hold a line break or a control character')
        cookies = [
            f"{styles.percent_encode(key)}={text}"
            for each, value in self._given("cookie")
            for key, text in styles.pairs(each.name, value, each.style, partial(quote, safe=":/=@"))
        ]
        return headers | {"Cookie": "; ".join(cookies)} if cookies else headers

    def content(self) -> tuple[bytes, str] | None:
        """Return the body and its content type, if the call has one. This reads any file in it."""
        if (body := self.operation.body) is None or BODY not in self.arguments:
            return None
        value = self.arguments[BODY]
        if body.format == "json":
            return jsonvalues.dumps(value).encode(), body.media_type
        if body.format == "form":
            fields = (self._fields(name, inner, _style(body, name, inner), value) for name, inner in value.items())
            return "&".join(pair for pairs in fields for pair in pairs).encode(), body.media_type
        if body.format == "multipart":
            return multipart.encode(self._parts(body, value), body.media_type)
        if not isinstance(value, str):
            return self.find_file(value).content(), body.media_type
        lacks_charset = body.media_type.startswith("text/") and ";" not in body.media_type
        return value.encode(), body.media_type + "; charset=utf-8" * lacks_charset

    def _given(self, place: Place) -> Iterator[tuple[Parameter, Any]]:
        for argument, parameter in self.operation.parameters.items():
            if parameter.place == place and self.arguments.get(argument) is not None:
                yield parameter, self.arguments[argument]

    def _fill(self, template: str) -> str:
        values = {
            each.name: styles.inline(each.name, value, each.style, styles.percent_encode)
            for each, value in self._given("path")
        }
        pieces = PLACEHOLDER.split(template)
        return "".join(
            values.get(piece, "") if n % 2 else quote(piece, safe=_IN_PATH) for n, piece in enumerate(pieces)
        )

    def _fields(self, name: str, value: Any, style: Style, beside: Collection[str]) -> list[str]:
        """Return a value as the `key=text` pairs of a query or a form."""
        escape = partial(quote, safe=_RESERVED_IN_QUERY if style.allows_reserved else "")
        pairs = styles.pairs(name, value, style, escape)
        return [f"{styles.percent_encode(self._checked(key, name, beside))}={text}" for key, text in pairs]

    def _parts(self, body: Body, fields: dict[str, Any]) -> Iterator[bytes]:
        for name, value in fields.items():
            if name not in body.files:
                style = _style(body, name, value)
                content_type = "application/json" if style == styles.JSON else ""
                for key, text in styles.pairs(name, value, style, str):
                    yield multipart.part(self._checked(key, name, fields), text.encode(), content_type)
                continue
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, str):
                    yield multipart.part(name, each.encode(), "text/plain; charset=utf-8", filename=name)
                else:
                    file = self.find_file(each)
                    yield multipart.part(name, file.content(), file.content_type, filename=file.name)

    def _checked(self, key: str, name: str, beside: Collection[str]) -> str:
        """Refuse a key of the value `name` that is reserved, or that a service would take for a value beside it.

        An object that takes any keys could otherwise replace the amount that a rule or an approver has read.
        """
        if (stem := key.partition("[")[0]) != name and stem in beside:
            raise Invalid(f'"{key[:100]}" would be taken for "{stem[:100]}"; give it there')
        if key.lower() in (METHOD_OVERRIDE, *self.operation.credentials):
            raise Invalid(f'"{key}" cannot be given in a call; a credential belongs in the connection')
        return key


def _style(body: Body, name: str, value: Any) -> Style:
    """Return a field's style. With none declared, OpenAPI sends an object as JSON, and repeats the key of a list."""
    return body.styles.get(name) or (styles.JSON if isinstance(value, dict) else Style())
