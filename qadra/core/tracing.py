"""Request and correlation ids: taken from the request or made, returned, and put on every log line."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from urllib.parse import quote
from uuid import uuid4

from django.http import HttpRequest, HttpResponse

log = logging.getLogger("qadra.request")

_USABLE_ID = re.compile(r"[\x21-\x7e]{1,200}")


@dataclass(frozen=True)
class Trace:
    request_id: str
    correlation_id: str

    @classmethod
    def new(cls, request_id: str = "", correlation_id: str = "") -> "Trace":
        """An id that would not be safe in a header or a log line is replaced."""
        request_id = request_id if _USABLE_ID.fullmatch(request_id) else str(uuid4())
        return cls(request_id, correlation_id if _USABLE_ID.fullmatch(correlation_id) else request_id)


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)
_subjects: ContextVar[dict[str, str] | None] = ContextVar("subjects", default=None)
_request: ContextVar[HttpRequest | None] = ContextVar("request", default=None)


def current() -> Trace:
    return _current.get() or Trace.new()


@contextmanager
def within(trace: Trace) -> Iterator[None]:
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def about(**subjects: object) -> Iterator[None]:
    """Put more ids, such as `execution_id`, on the log lines within."""
    token = _subjects.set({**(_subjects.get() or {}), **{name: str(id) for name, id in subjects.items() if id}})
    try:
        yield
    finally:
        _subjects.reset(token)


def ids(of_request: object = None) -> dict[str, str]:
    """For a log line. Django logs a failed response after the middleware has returned, but names its request."""
    trace = _current.get() or getattr(of_request, "trace", None)
    return {**(vars(trace) if trace else {}), **(_subjects.get() or {})}


def request() -> HttpRequest | None:
    """The one that is being answered."""
    return _request.get()


def middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def traced(request: HttpRequest) -> HttpResponse:
        trace = Trace.new(request.META.get("HTTP_X_REQUEST_ID", ""), request.META.get("HTTP_X_CORRELATION_ID", ""))
        vars(request)["trace"], began = trace, time.monotonic()
        outer_trace, outer_request = _current.set(trace), _request.set(request)
        try:
            response = respond(request)
            if not request.path.startswith(("/static/", "/health/", "/metrics")):
                _log(request, response.status_code, round((time.monotonic() - began) * 1000))
        finally:
            _current.reset(outer_trace)
            _request.reset(outer_request)
        response["X-Request-ID"] = trace.request_id
        response["X-Correlation-ID"] = trace.correlation_id
        return response

    return traced


def _log(request: HttpRequest, status: int, took: int) -> None:
    """Without the query, which may hold a search or a sign-on code."""
    path, client = quote(request.path[:300]), request.META.get("REMOTE_ADDR")
    fields = {"method": request.method, "path": path, "status": status, "duration_ms": took, "client": client}
    log.info("%s %s %s %s ms", request.method, path, status, took, extra={"fields": fields})
