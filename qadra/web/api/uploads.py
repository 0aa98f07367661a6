from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from rest_framework import parsers
from rest_framework.request import Request

from qadra.core import storage
from qadra.core.errors import Invalid

FORM_BYTES = 64 * 1024
"""Room for a form's boundaries and its other fields."""


class UploadParser(parsers.MultiPartParser):
    """Refuses too long a body before it copies any of it."""

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        length = parser_context["request"].META.get("CONTENT_LENGTH", "")
        storage.check_size("the upload", int(length) - FORM_BYTES if str(length).isdecimal() else 0)
        return super().parse(stream, media_type, parser_context)


def one_file(request: Request) -> UploadedFile:
    found = request.FILES.getlist("file")
    if len(found) != 1:
        raise Invalid(f'send one file as the field "file" of a multipart form; this request has {len(found)}')
    return found[0]


def form_schema(**fields: Any) -> dict[str, Any]:
    """Return the OpenAPI schema of a multipart form with one file and these fields."""
    properties = {"file": {"type": "string", "format": "binary"}, **fields}
    return {"multipart/form-data": {"type": "object", "properties": properties, "required": ["file"]}}
