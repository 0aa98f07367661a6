"""Request and correlation ids, which follow a piece of work from its request onto every log line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from uuid import uuid4

from django.http import HttpRequest

_USABLE_ID = re.compile(r"[\x21-\x7e]{1,200}")


@dataclass(frozen=True)
class RequestIds:
    request_id: str
    correlation_id: str

    @classmethod
    def new(cls, request_id: str = "", correlation_id: str = "") -> "RequestIds":
        """Build the ids from a request's headers. One that is missing, or unsafe in a header or a log, is replaced."""
        request_id = request_id if _USABLE_ID.fullmatch(request_id) else str(uuid4())
        return cls(request_id, correlation_id if _USABLE_ID.fullmatch(correlation_id) else request_id)


_current: ContextVar[RequestIds | None] = ContextVar("request_ids", default=None)
_subjects: ContextVar[dict[str, str] | None] = ContextVar("subjects", default=None)
_request: ContextVar[HttpRequest | None] = ContextVar("request", default=None)


def current() -> RequestIds:
    return _current.get() or RequestIds.new()


@contextmanager
def within(request_ids: RequestIds, request: HttpRequest | None = None) -> Iterator[None]:
    outer_ids, outer_request = _current.set(request_ids), _request.set(request or _request.get())
    try:
        yield
    finally:
        _current.reset(outer_ids)
        _request.reset(outer_request)


@contextmanager
def about(**subjects: object) -> Iterator[None]:
    """Put more ids, such as `execution_id`, on the log lines within."""
    token = _subjects.set({**(_subjects.get() or {}), **{name: str(id) for name, id in subjects.items() if id}})
    try:
        yield
    finally:
        _subjects.reset(token)


def ids(logged_request: object = None) -> dict[str, str]:
    """Return the ids for a log line. Django logs a failed response after the middleware, but passes its request."""
    known = _current.get() or getattr(logged_request, "ids", None)
    return {**(vars(known) if known else {}), **(_subjects.get() or {})}


def request() -> HttpRequest | None:
    """Return the request that is being answered, if there is one."""
    return _request.get()
