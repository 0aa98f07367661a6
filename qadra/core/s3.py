"""Django's storage in an S3 bucket. It is imported only if QADRA_S3_BUCKET is set."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files.base import ContentFile, File
from django.utils import timezone
from storages.backends.s3 import S3Storage

from qadra.core.storage import StorageFailed

_CLIENT = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 3},
    # Many servers that speak S3 refuse the checksums that Amazon's client otherwise adds.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class BucketStorage(S3Storage):
    """Gives up on a server that is down, and says what went wrong in an error that every way in can present."""

    def __init__(self, **options: Any) -> None:
        super().__init__(client_config=_CLIENT, **options)

    def _open(self, name: str, mode: str = "rb") -> File:
        with _explained("read"), super()._open(name, mode) as opened:
            return ContentFile(opened.read())

    def _save(self, name: str, content: File) -> str:
        with _explained("store"):
            return super()._save(name, content)

    def delete(self, name: str) -> None:
        with _explained("delete"):
            super().delete(name)


@contextmanager
def _explained(verb: str) -> Iterator[None]:
    """The client's own message is left out, since members read this one and that one names the server."""
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        answered = next((each for each in (error, error.__context__) if isinstance(each, ClientError)), None)
        cause = answered.response.get("Error", {}).get("Code") if answered else type(error).__name__
        advice = "try again, or have the system administrator check the QADRA_S3_ settings"
        is_transient = not answered or answered.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500
        retry_at = timezone.now() if is_transient else None
        raise StorageFailed(f"cannot {verb} a file in S3 ({cause}); {advice}", retry_at=retry_at) from error
