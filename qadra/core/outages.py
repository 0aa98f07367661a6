"""Telling an outage from a fault of Qadra's own: the database cannot be reached, or a disk is full."""

import errno
from typing import Any

from django.db import InterfaceError, OperationalError

from qadra.core.errors import QadraError

RETRY_SECONDS = 5

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))
_SERVER_GONE = ("08", "57P", "53300")
"""PostgreSQL's codes for a lost connection, a server that stops or starts, and one that has no connection to spare."""


class DatabaseUnavailable(QadraError):
    code = "database_unavailable"
    status = 503

    def __init__(self) -> None:
        super().__init__("Qadra cannot use its database just now; try again shortly")


class DiskFull(QadraError):
    code = "disk_full"
    status = 507

    def __init__(self) -> None:
        super().__init__("the server's disk is full, so nothing was stored; tell its administrator")


def behind(error: BaseException | None) -> QadraError | None:
    """Return the outage that caused an error, if one did."""
    if isinstance(error, OSError):
        return DiskFull() if error.errno in _NO_ROOM else None
    if not isinstance(error, OperationalError | InterfaceError):
        return None
    cause: Any = error.__cause__
    if name := getattr(cause, "sqlite_errorname", None):
        return DiskFull() if name == "SQLITE_FULL" else DatabaseUnavailable() if name == "SQLITE_BUSY" else None
    if (state := getattr(cause, "sqlstate", None)) == "53100":
        return DiskFull()
    return DatabaseUnavailable() if state is None or state.startswith(_SERVER_GONE) else None
