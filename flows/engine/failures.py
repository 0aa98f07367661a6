"""A node's exception, as the journal keeps it."""

import logging
from datetime import datetime

from django.db import InterfaceError, OperationalError

from flows.nodes.contract import CallError
from qadra.core.errors import QadraError
from qadra.core.jsonvalues import clean_text

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 4_000


def as_qadra_error(error: Exception) -> QadraError:
    if isinstance(error, OperationalError | InterfaceError):
        raise error  # our own database is in trouble, which is no fault of the node's; a later driver runs it again
    if isinstance(error, QadraError):
        return error
    if isinstance(error, ExceptionGroup):  # from a TaskGroup
        return as_qadra_error(error.exceptions[0])
    log.error("a node raised an unexpected error", exc_info=error)
    return QadraError(f"{type(error).__name__}: {error}", code="node_failed")


def storable(message: str) -> str:
    return clean_text(message if len(message) <= MAX_MESSAGE_LENGTH else f"{message[:MAX_MESSAGE_LENGTH]}…")


def failed_calls(error: BaseException) -> list[str]:
    """Return the keys of the recorded calls whose errors are this one, or led to it."""
    return sorted({link.key for link in _chain(error) if isinstance(link, CallError)})


def earliest_retry(error: BaseException) -> datetime | None:
    """Return when every service behind this error is ready to be tried again, if any has said."""
    return max(filter(None, (link.retry_at for link in _chain(error) if isinstance(link, QadraError))), default=None)


def _chain(error: BaseException) -> list[BaseException]:
    found, unread = {id(error): error}, [error]
    while unread:
        link = unread.pop()
        for cause in (link.__cause__, link.__context__, *(link.exceptions if isinstance(link, ExceptionGroup) else ())):
            if cause is not None and id(cause) not in found:
                found[id(cause)] = cause
                unread.append(cause)
    return list(found.values())
