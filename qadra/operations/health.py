"""Liveness and readiness. Both are public, so a reply names what failed and only the log says why."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from functools import cache
from pathlib import Path

from django.conf import settings
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, JsonResponse

from knowledge import public as knowledge
from qadra.core import db
from qadra.core.errors import QadraError
from qadra.operations import secret_key

log = logging.getLogger(__name__)

TIMEOUT = 2.0
LEAST_FREE_BYTES = 50 * 1024 * 1024

_running: dict[str, Future[str]] = {}
_lock = threading.Lock()


def live(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> JsonResponse:
    checks = {"database": _database, "migrations": _migrations, "knowledge": knowledge.check}
    checks |= {"redis": _redis} if settings.REDIS_URL else {}
    checks |= {"disk": _disk, "secret_key": secret_key.check}
    futures = {name: _start(name, check) for name, check in checks.items()}
    wait(futures.values(), TIMEOUT)
    results = {name: future.result() if future.done() else "timed out" for name, future in futures.items()}
    # Every process would fail this one alike, and most of Qadra works without it. So it takes none out of service.
    warnings = {} if (key := results.pop("secret_key")) in ("ok", "failed", "timed out") else {"secret_key": key}
    failed = [name for name, result in results.items() if result != "ok"]
    body = {"status": "failed" if failed else "ok", "checks": results, "failed": failed, "warnings": warnings}
    return JsonResponse(body, status=503 if failed else 200)


def _start(name: str, check: Callable[[], None]) -> Future[str]:
    """Start a check, or join the one under way, so a check that hangs holds one thread however often it is probed."""
    with _lock:
        if name not in _running or _running[name].done():
            _running[name] = Future()
            threading.Thread(target=_run, args=(name, check, _running[name]), daemon=True).start()
        return _running[name]


def _run(name: str, check: Callable[[], None], future: Future[str]) -> None:
    try:
        with closing(connection):
            check()
    except Exception as error:
        log.warning("the readiness check of %s: %s", name, error)
        future.set_result(error.message if isinstance(error, QadraError) else "failed")
    else:
        future.set_result("ok")


def _database() -> None:
    db.sql("SELECT 1")


def _migrations() -> None:
    if not _leaf_migrations() <= set(MigrationRecorder.Migration.objects.values_list("app", "name")):
        raise QadraError("run `qadra migrate`")


@cache
def _leaf_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.leaf_nodes())


def _disk() -> None:
    """Check the folders that uploads and a SQLite database are written to."""
    folders = {"temporary files": Path(tempfile.gettempdir())}
    if isinstance(default_storage, FileSystemStorage):
        folders["uploaded files"] = Path(default_storage.location)
    if connection.vendor == "sqlite":
        folders["the database"] = Path(connection.settings_dict["NAME"])
    for name, folder in folders.items():
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if shutil.disk_usage(existing).free < min(settings.QADRA_MAX_FILE_BYTES, LEAST_FREE_BYTES):
            raise QadraError(f"the disk for {name} is full")


def _redis() -> None:
    from redis import Redis

    with Redis.from_url(settings.REDIS_URL, socket_timeout=TIMEOUT, socket_connect_timeout=TIMEOUT) as client:
        client.ping()
