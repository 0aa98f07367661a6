"""Where files are kept: in a folder, or in an S3 bucket."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qadra import environment as env


def _bucket() -> dict[str, Any] | None:
    options = {
        "bucket_name": env.text("QADRA_S3_BUCKET"),
        "location": env.text("QADRA_S3_PREFIX").strip("/"),
        "endpoint_url": env.url("QADRA_S3_ENDPOINT_URL"),
        "region_name": env.text("QADRA_S3_REGION"),
        "access_key": env.text("QADRA_S3_ACCESS_KEY"),
        "secret_key": env.text("QADRA_S3_SECRET_KEY"),
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value}
    if not given:
        return None
    if "bucket_name" not in given:
        env.problems.append("QADRA_S3_BUCKET must be set, as other QADRA_S3_ settings are")
    if ("access_key" in given) != ("secret_key" in given):
        env.problems.append("set both QADRA_S3_ACCESS_KEY and QADRA_S3_SECRET_KEY, or neither")
    if not (find_spec("storages") and find_spec("boto3")):
        env.problems.append('QADRA_S3_BUCKET needs the extra s3; run pip install "qadra[s3]"')
    if "access_key" in given:  # a token or a profile in the environment belongs to other keys
        given |= {"security_token": None, "session_profile": None}
    return {"BACKEND": "qadra.core.s3.BucketStorage", "OPTIONS": given}


MEDIA_ROOT = Path(env.text("QADRA_FILES_FOLDER") or env.home() / "files").expanduser()
FILE_UPLOAD_PERMISSIONS = 0o600
QADRA_MAX_FILE_BYTES: int = env.number("QADRA_MAX_FILE_BYTES", 50 * 1024 * 1024)
STORAGES = {
    "default": _bucket() or {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
