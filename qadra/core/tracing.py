"""Request and correlation ids: taken from the request or made, returned, and put on every log line."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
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


def current() -> Trace:
    return _current.get() or Trace.new()


@contextmanager
def within(trace: Trace) -> Iterator[None]:
    token = _current.set(trace)
    try:
        yield
    finally:
        _current.reset(token)


def middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def traced(request: HttpRequest) -> HttpResponse:
        trace = Trace.new(request.headers.get("X-Request-ID", ""), request.headers.get("X-Correlation-ID", ""))
        began = time.monotonic()
        with within(trace):
            response = respond(request)
            if not request.path.startswith(("/static/", "/health/")):
                took = (time.monotonic() - began) * 1000
                log.info("%s %r %s %.0f ms", request.method, request.path, response.status_code, took)
        response["X-Request-ID"] = trace.request_id
        response["X-Correlation-ID"] = trace.correlation_id
        return response

    return traced


class LogFilter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        trace = _current.get()
        record.trace = f" [request={trace.request_id} correlation={trace.correlation_id}]" if trace else ""
        return True
