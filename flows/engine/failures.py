"""A node's exception, as the journal keeps it."""

import logging
import socket
from datetime import UTC, datetime
from typing import Any

from django.db import InterfaceError, OperationalError

from flows.engine.call_history import OUTCOME_UNKNOWN
from flows.nodes.contract import CallError
from qadra.connections.transient import MAX_ERROR_BYTES, MAX_ERROR_DEPTH, Unreachable, is_transient_status
from qadra.core import jsonvalues
from qadra.core.errors import Invalid, QadraError
from qadra.core.jsonvalues import clean_text
from qadra.llm.attempts import ModelUnavailable

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 4_000

_TRANSIENT = (Unreachable, ModelUnavailable, ConnectionError, TimeoutError, socket.gaierror)


def as_qadra_error(cause: Exception) -> QadraError:
    """Return an exception as the error to record. A transient one gets a `retry_at`, which the journal keeps."""
    if isinstance(cause, OperationalError | InterfaceError):
        raise cause  # our own database is in trouble, which is no fault of the node's; a later driver runs it again
    if isinstance(cause, ExceptionGroup):  # from a TaskGroup
        return as_qadra_error(cause.exceptions[0])
    if isinstance(cause, QadraError):
        error = cause
    else:
        log.error("a node raised an unexpected error", exc_info=cause)
        error = QadraError(f"{type(cause).__name__}: {cause}", code="node_failed")
    if error.retry_at is None and _is_transient(cause):
        error.retry_at = earliest_retry(cause) or datetime.now(UTC)
    return error


def reply_of(error: BaseException) -> dict[str, Any]:
    """Return the `status` and the `body` of the reply that an error is about, or nothing if it is about none."""
    details = error.details if isinstance(error, QadraError) else None
    if not (isinstance(details, dict) and type(details.get("status")) is int):
        return {}
    try:
        body = jsonvalues.clean(details.get("body"), max_bytes=2 * MAX_ERROR_BYTES, max_depth=MAX_ERROR_DEPTH)
    except Invalid:  # a package's node or tool may give anything
        body = None
    return {"status": details["status"], "body": body}


def storable(message: str) -> str:
    return clean_text(message if len(message) <= MAX_MESSAGE_LENGTH else f"{message[:MAX_MESSAGE_LENGTH]}…")


def failed_calls(error: BaseException) -> list[str]:
    """Return the keys of the recorded calls whose errors are this one, or led to it."""
    return sorted({link.key for link in _chain(error) if isinstance(link, CallError)})


def earliest_retry(error: BaseException) -> datetime | None:
    """Return when every service behind this error is ready to be tried again, if any has said."""
    return max(filter(None, (link.retry_at for link in _chain(error) if isinstance(link, QadraError))), default=None)


def _is_transient(error: BaseException) -> bool:
    """Return whether the same request may succeed later. The outermost error that says anything about it decides."""
    for link in _chain(error):
        if isinstance(link, QadraError):
            # The first may have succeeded already, and a rail's timeout is no service's.
            if link.code == OUTCOME_UNKNOWN or link.code.startswith("rail_"):
                return False
            if link.retry_at or link.code == "timeout":
                return True
            if reply := reply_of(link):
                return is_transient_status(reply["status"])
        if isinstance(link, _TRANSIENT):
            return True
    return False


def _chain(error: BaseException) -> list[BaseException]:
    found, unread = {id(error): error}, [error]
    while unread:
        link = unread.pop()
        for cause in (link.__cause__, link.__context__, *(link.exceptions if isinstance(link, ExceptionGroup) else ())):
            if cause is not None and id(cause) not in found:
                found[id(cause)] = cause
                unread.append(cause)
    return list(found.values())
