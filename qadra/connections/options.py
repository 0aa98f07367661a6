"""A kind's options, described for the command's flags and the admin's fields."""

import gzip
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass
from enum import Enum
from io import BytesIO
from types import NoneType, UnionType
from typing import IO, Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from qadra.connections import kinds
from qadra.core.errors import Invalid

MAX_DOCUMENT_BYTES = 64_000_000


@dataclass(frozen=True, kw_only=True)
class Option:
    name: str
    """The name under which it is given and stored."""
    label: str
    help: str
    shape: Literal["switch", "value", "list", "document"]
    choices: tuple[Any, ...]
    default: Any
    is_required: bool
    is_stored: bool

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    def read(self, text: str) -> Any:
        """Return the choice that was typed, which may be a number. Other text is left for pydantic to convert."""
        return next((choice for choice in self.choices if str(choice) == text), text)


def of(kind: kinds.ConnectionKind) -> list[Option]:
    return [_described(attribute, field) for attribute, field in kind.options.model_fields.items()]


def is_url(document: str) -> bool:
    """Return whether a document option's value is the document's URL, and not its text."""
    return document[:8].lower().startswith(("http://", "https://"))


def read_document(file: IO[bytes], name: str) -> str:
    """Return the text of a file that was given for a document option. It may be compressed with gzip."""
    content = file.read(MAX_DOCUMENT_BYTES + 1)
    try:
        if content.startswith(b"\x1f\x8b") and len(content) <= MAX_DOCUMENT_BYTES:
            content = gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_DOCUMENT_BYTES + 1)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise Invalid(f"{name} holds more than {MAX_DOCUMENT_BYTES:,} bytes")
        text = content.decode("utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
    except (OSError, EOFError, zlib.error):
        raise Invalid(f"{name} is a damaged gzip file") from None
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not text in UTF-8") from None
    if not text.strip():
        raise Invalid(f"{name} is empty")
    return text


def _described(attribute: str, field: FieldInfo) -> Option:
    annotation, marks = _unwrapped(field.annotation, field.metadata)
    shape: Any = "document" if kinds.DOCUMENT in marks else "switch" if annotation is bool else "value"
    if get_origin(annotation) in (list, tuple, set, frozenset):
        shape, annotation = "list", _unwrapped(get_args(annotation)[0], [])[0]
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        choices = tuple(member.value for member in annotation)
    name = field.alias or attribute
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    return Option(
        name=name,
        label=field.title or name.replace("_", " ").capitalize(),
        help=field.description or "",
        shape=shape,
        choices=choices,
        default=default.value if isinstance(default, Enum) else default,
        is_required=field.is_required(),
        is_stored=not field.exclude,
    )


def _unwrapped(annotation: Any, marks: list[Any]) -> tuple[Any, list[Any]]:
    """Return a type without its `| None` and its `Annotated`, and the marks that it had."""
    inner = [each for each in get_args(annotation) if each is not NoneType]
    if get_origin(annotation) is Annotated:
        return _unwrapped(inner[0], [*marks, *inner[1:]])
    if get_origin(annotation) in (Union, UnionType) and len(inner) == 1:
        return _unwrapped(inner[0], marks)
    return annotation, marks
