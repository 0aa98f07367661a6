"""The files that a request sends. Its values hold only their ids, and a stored file never changes."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.conf import settings

from flows.nodes.http.requests import RequestValues
from qadra.connections import forms, multipart
from qadra.core import storage
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, NotFound
from qadra.core.file_references import is_file_id
from qadra.core.jsonvalues import describe
from qadra.core.storage import FileTooLarge, StoredFile

if TYPE_CHECKING:
    from qadra.connections.http import Request

Uploads = list[tuple[str, StoredFile]]
"""Each file with the name of its field, which is empty for a file that is the whole body."""


def ids_of(field: str, value: Any) -> list[str]:
    """Return the ids in a value of the node's `files`: a file, its id, a list of those, or nothing."""
    ids = []
    for each in value if isinstance(value, list) else [value]:
        if isinstance(file_id := each.get("id") if isinstance(each, dict) else each, str) and is_file_id(file_id):
            ids.append(file_id)
        elif each not in (None, ""):
            raise Invalid(f'files: "{field[:100]}" must be a file or a list of files, not {describe(each)}')
    return ids


def find(values: RequestValues, actor: Actor, execution_id: UUID | None) -> Uploads:
    """Return a request's files. An error names none, since others can read a call's errors."""
    found = []
    for field, file_id in values.file_ids():
        try:
            found.append((field, storage.readable(actor, file_id, execution_id=execution_id)))
        except NotFound:
            where = f'"{field[:100]}"' if field else "the body"
            raise Invalid(f"{where} is not a stored file that the sender may read") from None
    if (size := sum(file.size for _, file in found)) > (limit := settings.QADRA_MAX_FILE_BYTES):
        raise FileTooLarge(f"the files have {size:,} bytes, and a request's may have {limit:,} (QADRA_MAX_FILE_BYTES)")
    return found


def with_files(request: "Request", values: RequestValues, uploads: Uploads) -> "Request":
    """Return the request with its files' bytes in its body. This reads the storage, and blocks."""
    declared = next((value for name, value in values.headers.items() if name.lower() == "content-type"), "")
    if values.sent_as == "file":
        [(_, file)] = uploads
        body, content_type = file.content(), "" if declared else file.content_type
    else:
        parts = [multipart.part(name, text.encode()) for name, text in forms.pairs(values.body or {})]
        parts += [multipart.part(name, file.content(), file.content_type, filename=file.name) for name, file in uploads]
        media_type = declared.partition(";")[0].strip().lower() or multipart.CONTENT_TYPE
        if not media_type.startswith("multipart/"):
            raise Invalid(f'"files" are sent as {multipart.CONTENT_TYPE}; remove the header Content-Type')
        body, content_type = multipart.encode(parts, media_type)
    if not content_type:
        return replace(request, body=body)
    others = {name: value for name, value in request.headers.items() if name.lower() != "content-type"}
    return replace(request, body=body, headers={**others, "Content-Type": content_type})
