"""Reading a webhook's body: JSON, a form with or without files, or text."""

import io
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from django.core.exceptions import TooManyFieldsSent, TooManyFilesSent
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParser, MultiPartParserError

from flows.services.attachments import IncomingFiles
from qadra.connections import charsets
from qadra.core import jsonvalues, storage
from qadra.core.errors import Invalid

MAX_BYTES = 5 * 1024 * 1024
"""The limit on a body, not counting a multipart form's files."""
MAX_FIELDS, MAX_FILES = 1000, 100
"""These are Django's limits, which its multipart parser applies."""

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"

_AS_BYTES = "latin-1"
"""The parsers would replace what they cannot decode. In this encoding they hand on every byte."""


class Upload(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class Body:
    value: Any = None
    """The JSON value or the text, unless it is a form."""
    fields: list[tuple[str, str | Upload]] | None = None

    def names(self, files: IncomingFiles) -> dict[str, Any]:
        """Store a form's files, and return `body` and `body_all` for templates."""
        if self.fields is None:
            return {"body": self.value, "body_all": {}}
        every: dict[str, list[Any]] = {}
        for name, value in self.fields:
            every.setdefault(name, []).append(files.store(*value) if isinstance(value, Upload) else value)
        return {"body": {name: each if each[1:] else each[0] for name, each in every.items()}, "body_all": every}


class _InMemory(MemoryFileUploadHandler):
    """Keeps files of any size in memory, where the whole body is already, since its signature had to be checked."""

    def handle_raw_input(self, *args: Any, **kwargs: Any) -> None:
        self.activated = True


class _Parser(MultiPartParser):
    def sanitize_file_name(self, file_name: str) -> str | None:
        return super().sanitize_file_name(_name(file_name))


def parse(request: HttpRequest, content: bytes) -> Body:
    """Read a body. One that parses as JSON is JSON, whatever its type, since `curl -d` calls everything a form."""
    kind, parameters = request.content_type or "", request.content_params or {}
    try:
        if len(content) <= MAX_BYTES:
            return Body(jsonvalues.loads(content) if content else {})
    except Invalid:
        looks_like_json = kind in ("", FORM) and content.lstrip().startswith((b"{", b"["))
        if looks_like_json or kind.endswith(("/json", "+json")):
            raise
    charset = parameters.get("charset")
    if kind == FORM:
        return Body(fields=_form(content, charset or "utf-8"))
    if kind == MULTIPART:
        return Body(fields=_multipart(request, content, parameters.get("boundary", ""), charset or "utf-8"))
    return Body(_text(content, charsets.declared(content, kind, charset), "the body"))


def _form(content: bytes, charset: str) -> list[tuple[str, str | Upload]]:
    try:
        pairs = parse_qsl(content.decode(_AS_BYTES), True, encoding=_AS_BYTES, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise Invalid(f"a form may have {MAX_FIELDS:,} fields at most") from None
    names = [_text(name.encode(_AS_BYTES), charset, "a field's name") for name, _ in pairs]
    return [(name, _field(name, value, charset)) for name, (_, value) in zip(names, pairs, strict=True)]


def _multipart(request: HttpRequest, content: bytes, boundary: str, charset: str) -> list[tuple[str, str | Upload]]:
    if not boundary or f"--{boundary}--".encode() not in content:  # Django would drop the unfinished part in silence
        raise Invalid("the multipart form does not end with the boundary that its Content-Type gives")
    meta = {"CONTENT_TYPE": request.META["CONTENT_TYPE"], "CONTENT_LENGTH": len(content)}
    try:
        texts, uploads = _Parser(meta, io.BytesIO(content), [_InMemory()], _AS_BYTES).parse()
    except (TooManyFieldsSent, TooManyFilesSent):
        raise Invalid(f"a form may have {MAX_FIELDS:,} fields and {MAX_FILES} files at most") from None
    except MultiPartParserError as error:
        raise Invalid(f"the multipart form is malformed: {error}") from None
    if sum(len(value) for _, values in texts.lists() for value in values) > MAX_BYTES:
        raise storage.FileTooLarge(f"the form's text is larger than {MAX_BYTES:,} bytes")
    fields: list[tuple[str, str | Upload]] = []
    for name, values in texts.lists():
        fields += [(_name(name), _field(_name(name), value, charset)) for value in values]
    for name, files in uploads.lists():
        for file in files:
            storage.check_size(file.name, file.size)
            fields.append((_name(name), Upload(file.name, file.read())))
    return fields


def _name(raw: str) -> str:
    """Decode the name of a multipart form's field or file, which Django has already found to be UTF-8."""
    return jsonvalues.clean_text(raw.encode(_AS_BYTES).decode())


def _field(name: str, raw: str, charset: str) -> str:
    return _text(raw.encode(_AS_BYTES), charset, f'the field "{name[:100]}"')


def _text(content: bytes, charset: str, what: str) -> str:
    if (text := charsets.decode(content, charset)) is None:
        advice = "give its charset in the Content-Type, or send it as a file of a multipart form"
        raise Invalid(f"{what} is not {charset[:40]} text; {advice}")
    return jsonvalues.clean_text(text)
