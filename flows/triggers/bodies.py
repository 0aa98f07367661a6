"""Reading a webhook's body: JSON, a form with or without files, or text."""

from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value
from pathlib import PureWindowsPath
from typing import Any, NamedTuple, cast
from urllib.parse import parse_qsl

from django.http import HttpRequest

from flows.services.attachments import IncomingFiles
from qadra.core import charsets, jsonvalues, storage
from qadra.core.errors import Invalid

MAX_BYTES = 5 * 1024 * 1024
"""The limit on a body, not counting a multipart form's files."""
MAX_FIELDS, MAX_FILES = 1000, 100
MAX_PART_HEADER_BYTES = 4096

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"

_AS_BYTES = "latin-1"
"""`parse_qsl` would replace what it cannot decode. In this encoding it hands on every byte."""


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


def parse(request: HttpRequest, content: bytes) -> Body:
    """Read a body. One that parses as JSON is JSON, whatever its type, since `curl -d` calls everything a form."""
    kind, parameters = request.content_type or "", request.content_params or {}
    charset = parameters.get("charset")
    try:
        if len(content) <= MAX_BYTES:
            return Body(_json(content, charset) if content else {})
    except Invalid:
        looks_like_json = kind in ("", FORM) and content.lstrip().startswith((b"{", b"["))
        if looks_like_json or kind.endswith(("/json", "+json")):
            raise
    if kind == FORM:
        return Body(fields=_form(content, charset or "utf-8"))
    if kind == MULTIPART:
        return Body(fields=_multipart(content, parameters.get("boundary", ""), charset or "utf-8"))
    return Body(_text(content, charsets.declared(content, kind, charset), "the body"))


def _json(content: bytes, charset: str | None) -> Any:
    """Parse JSON. UTF-8 comes first, since many a sender declares another charset by default."""
    if charset and charsets.decode(content, "utf-8") is None:
        return jsonvalues.loads(charsets.decode(content, charset) or content)
    return jsonvalues.loads(content)


def _form(content: bytes, charset: str) -> list[tuple[str, str | Upload]]:
    try:
        pairs = parse_qsl(content.decode(_AS_BYTES), True, encoding=_AS_BYTES, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise Invalid(f"a form may have {MAX_FIELDS:,} fields at most") from None
    named = ((_text(name.encode(_AS_BYTES), charset, "a field's name"), value) for name, value in pairs)
    return [(name, _text(value.encode(_AS_BYTES), charset, f'the field "{name[:100]}"')) for name, value in named]


def _multipart(content: bytes, boundary: str, charset: str) -> list[tuple[str, str | Upload]]:
    """Read a multipart form. Django's parser drops a part that it cannot read, and ignores a part's own charset."""
    too_many = Invalid(f"a form may have {MAX_FIELDS:,} fields and {MAX_FILES} files at most")
    delimiter = f"\n--{boundary}".encode()
    if not boundary or (end := (content := b"\n" + content).find(delimiter + b"--")) < 0:
        raise Invalid("the multipart form does not end with the boundary that its Content-Type gives")
    if content.count(delimiter, 0, end) > MAX_FIELDS + MAX_FILES:
        raise too_many
    parts = [part.removesuffix(b"\r") for part in content[:end].split(delimiter)[1:]]
    fields = [_part(part, charset, f"the form's part {number}") for number, part in enumerate(parts, 1) if part.strip()]
    texts = [value for _, value in fields if isinstance(value, str)]
    if len(texts) > MAX_FIELDS or len(fields) - len(texts) > MAX_FILES:
        raise too_many
    if sum(len(text.encode()) for text in texts) > MAX_BYTES:
        raise storage.FileTooLarge(f"the form's text is larger than {MAX_BYTES:,} bytes")
    return fields


def _part(part: bytes, charset: str, what: str) -> tuple[str, str | Upload]:
    if (end := part.find(b"\r\n\r\n", 0, MAX_PART_HEADER_BYTES)) < 0:
        raise Invalid(f"{what} has no empty line, in CRLF, within {MAX_PART_HEADER_BYTES:,} bytes to end its headers")
    head, content = part[:end].lstrip(), part[end + 4 :]
    headers = HeaderParser().parsestr(charsets.decode(head, "utf-8") or _text(head, charset, f"a header of {what}"))
    if (name := _parameter(headers, "name")) is None:
        raise Invalid(f"{what} has no name in its Content-Disposition")
    if headers.get("Content-Transfer-Encoding", "").lower() in ("base64", "quoted-printable"):
        headers.set_payload(content)
        content = cast(bytes, headers.get_payload(decode=True))
        if headers.defects:
            raise Invalid(f"{what} has damaged base64")
    if path := _parameter(headers, "filename"):
        storage.check_size(file_name := PureWindowsPath(path).name or "file", len(content))  # it takes either slash
        return name, Upload(file_name, content)
    return name, _text(content, headers.get_content_charset(charset), f'the field "{name[:100]}"')


def _parameter(headers: Message, name: str) -> str | None:
    value = headers.get_param(name, header="Content-Disposition")
    return value if value is None or isinstance(value, str) else jsonvalues.clean_text(collapse_rfc2231_value(value))


def _text(content: bytes, charset: str, what: str) -> str:
    if (text := charsets.decode(content, charset)) is None:
        advice = "give its charset in the Content-Type, or send it as a file of a multipart form"
        raise Invalid(f"{what} is not {charset[:40]} text; {advice}")
    return jsonvalues.clean_text(text)
