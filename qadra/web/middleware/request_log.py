"""Middleware that gives each request its ids, returns them as headers, and writes the request's log line."""

import logging
import time
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse

from qadra.core import correlation
from qadra.web.middleware import GetResponse

log = logging.getLogger("qadra.request")


def middleware(get_response: GetResponse) -> GetResponse:
    def logged(request: HttpRequest) -> HttpResponse:
        meta, began = request.META, time.monotonic()
        ids = correlation.RequestIds.new(meta.get("HTTP_X_REQUEST_ID", ""), meta.get("HTTP_X_CORRELATION_ID", ""))
        vars(request)["ids"] = ids
        with correlation.within(ids, request):
            response = get_response(request)
            if not request.path.startswith(("/static/", "/health/", "/metrics")):
                _log(request, response.status_code, round((time.monotonic() - began) * 1000))
        response["X-Request-ID"], response["X-Correlation-ID"] = ids.request_id, ids.correlation_id
        return response

    return logged


def _log(request: HttpRequest, status: int, duration_ms: int) -> None:
    """Write a request's log line. It leaves out the query, which may hold a search or a sign-on code."""
    path, client = quote(request.path[:300]), request.META.get("REMOTE_ADDR")
    fields = {"method": request.method, "path": path, "status": status, "duration_ms": duration_ms, "client": client}
    log.info("%s %s %s %s ms", request.method, path, status, duration_ms, extra={"fields": fields})
