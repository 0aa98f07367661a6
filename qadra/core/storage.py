"""Uploaded files. Their bytes are in Django's storage under the tenant, and state holds only a reference."""

import mimetypes
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.files.base import ContentFile, File
from django.core.files.storage import default_storage
from django.db import Error, models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from qadra.core import db, outages
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, NotFound, QadraError
from qadra.core.jsonvalues import clean_text, describe
from qadra.core.models import Record, Tenant
from qadra.core.schemas import ResponseModel

_OFFICE = "application/vnd.openxmlformats-officedocument"
_TYPES = {
    ".webp": "image/webp",
    ".gz": "application/gzip",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odt": "application/vnd.oasis.opendocument.text",
}
"""Older Pythons know these only from the machine's own list, which a container may lack."""
for _suffix, _type in _TYPES.items():
    mimetypes.add_type(_type, _suffix)


class StoredFile(Record):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    name = models.TextField()
    size = models.BigIntegerField()
    path = models.TextField(help_text="In the storage. No part of it comes from the uploader.")

    class Meta:
        db_table = "files"

    def __str__(self) -> str:
        return self.name

    @property
    def content_type(self) -> str:
        return mimetypes.guess_type(self.name)[0] or "application/octet-stream"

    def content(self) -> bytes:
        return load(self.path, self.name)

    def reference(self) -> dict[str, Any]:
        """Return what state holds of it."""
        return FileReference.model_validate(self).as_json()


class FileUse(models.Model):
    """Records that a file was given to the family of executions with this root."""

    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="uses", db_index=False)
    root_id = models.UUIDField(db_index=True)

    class Meta:
        db_table = "file_uses"
        constraints = [models.UniqueConstraint(fields=["file", "root_id"], name="file_once_per_family")]

    def __str__(self) -> str:
        return f"{self.file_id} in {self.root_id}"


class FileReference(ResponseModel):
    id: UUID
    name: str
    size: int
    content_type: str


class FileTooLarge(Invalid):
    code = "too_large"
    status = 413


class StorageFailed(QadraError):
    code = "storage_failed"
    status = 503


AccessCheck = Callable[[Actor, StoredFile, UUID | None], bool]
"""Whether this member, or a step of this execution on their behalf, may read a file that they did not upload."""

_access_checks: list[AccessCheck] = []


def add_access_check(check: AccessCheck) -> None:
    _access_checks.append(check)


def store(actor: Actor, name: str, content: File) -> StoredFile:
    file = StoredFile(tenant=actor.tenant, uploaded_by=actor.user, name=clean_text(name)[-255:], size=content.size)
    check_size(file.name, file.size)
    file.path = save(f"{actor.tenant.id}/files/{file.id}", content)
    try:
        with db.one_write():
            file.save(force_insert=True)
    except Error as error:
        if isinstance(outages.behind(error), outages.DiskFull):  # after any other failure, the row may be there
            default_storage.delete(file.path)
        raise
    return file


def save(path: str, content: File) -> str:
    """Store bytes under a new path, and return that. Nothing is left of them if the disk is full."""
    try:
        return default_storage.save(path, content)
    except OSError as error:
        with suppress(OSError):
            default_storage.delete(path)
        raise outages.behind(error) or error from None


def store_for_execution(tenant: Tenant, root_id: UUID, name: str, content: bytes) -> StoredFile:
    """Store what a step made. It is nobody's own upload, so it is withheld from whoever its execution is."""
    file = store(Actor.system(tenant), name, ContentFile(content))
    with db.one_write():
        FileUse.objects.create(file=file, root_id=root_id)
    return file


def readable(actor: Actor, reference: Any, *, execution_id: UUID | None = None) -> StoredFile:
    """Return the file that a reference or an id names. One that the actor may not read is `NotFound` too."""
    try:
        file_id = UUID(str(reference.get("id") if isinstance(reference, dict) else reference))
    except ValueError:
        raise Invalid(f"a file from a `file` field is needed, not {describe(reference)}") from None
    if file := StoredFile.objects.filter(tenant=actor.tenant, pk=file_id).first():
        is_own = actor.is_system or actor.is_user(file.uploaded_by_id)
        if is_own or any(check(actor, file, execution_id) for check in _access_checks):
            return file
    raise NotFound("there is no such file")


def check_size(name: str, size: int) -> None:
    if size > (limit := settings.QADRA_MAX_FILE_BYTES):
        raise FileTooLarge(f"{name} is larger than {limit:,} bytes (QADRA_MAX_FILE_BYTES)")


def from_disk(path: Path) -> bytes:
    """Read a local file, within the size limit. Only commands may call this."""
    try:
        with path.open("rb") as opened:
            content = opened.read(settings.QADRA_MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise Invalid(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    check_size(str(path), len(content))
    return content


def load(path: str, name: str) -> bytes:
    try:
        with default_storage.open(path) as opened:
            return opened.read()
    except FileNotFoundError:
        advice = "every process needs the same QADRA_FILES_FOLDER or QADRA_S3_BUCKET"
        raise QadraError(f"{name} is missing from the storage; {advice}") from None


def discard_on_commit(path: str) -> None:
    if path:
        transaction.on_commit(lambda: default_storage.delete(path), robust=True)


@receiver(post_delete, sender=StoredFile)
def discard_with_row(instance: Any, **_: Any) -> None:
    """Delete the stored bytes of a deleted row. Connect this to `post_delete` for any model that has a `path`."""
    discard_on_commit(instance.path)
