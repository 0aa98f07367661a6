"""The envelope that every error under /api comes in, and OpenAI's form of it for those under /v1."""

import logging
import sys
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views import defaults
from rest_framework import exceptions

from qadra.core import correlation, outages
from qadra.core.errors import QadraError

log = logging.getLogger(__name__)

INTERNAL = "Qadra failed; the server's log has the cause under this request id"

_OPENAI_CODES = {"unauthenticated": "invalid_api_key", "rate_limited": "rate_limit_exceeded"}
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 424: "server_error", 429: "rate_limit_error"}
_OPENAI_ROUTES = "Qadra serves GET /v1/models and POST /v1/chat/completions"


def envelope(status: int, code: str, message: str, details: Any = None) -> JsonResponse:
    """Return an error in the form that the caller of the current request expects."""
    if (request := correlation.request()) is None or not _is_under(request, "/v1/"):
        return JsonResponse({"error": _error(code, message, details)}, status=status)
    # OpenAI's clients repeat a 409 or a 5xx by themselves, although the request may have started a flow.
    may_repeat = status == 429 or request.method == "GET"
    headers = {} if may_repeat else {"X-Should-Retry": "false"}
    return JsonResponse(openai_body(status, code, message, details), status=status, headers=headers)


def openai_body(status: int, code: str, message: str, details: Any = None) -> dict[str, Any]:
    """Return the envelope with the two keys that OpenAI's has besides, and with its codes where they differ."""
    kind = _OPENAI_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    param = next(iter(details), None) if status in (400, 404) and isinstance(details, dict) else None
    return {"error": _error(_OPENAI_CODES.get(code, code), message, details) | {"type": kind, "param": param}}


def _error(code: str, message: str, details: Any) -> dict[str, Any]:
    return {"code": code, "message": message, "details": details, **vars(correlation.current())}


def error_response(error: QadraError) -> JsonResponse:
    response = envelope(error.status, error.code, error.message, error.details)
    if error.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if isinstance(error, outages.DatabaseUnavailable):
        response["Retry-After"] = outages.RETRY_SECONDS
    return response


def handle(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Handle an exception for DRF. One that is not handled here is a bug in Qadra, and reaches `server_error`."""
    if outage := outages.behind(error):
        log.warning("%s: %s", outage.code, error)
        return error_response(outage)
    match error:
        case QadraError():
            return error_response(error)
        case RequestDataTooBig():
            return envelope(413, "too_large", "the request's body is too large")
        case Http404():
            return envelope(404, "not_found", "there is nothing at this address")
        case exceptions.APIException():
            code = {401: "unauthenticated", 403: "forbidden"}.get(error.status_code, error.default_code)
            response = envelope(error.status_code, code, str(error.detail))
            if challenge := getattr(error, "auth_header", None):
                response["WWW-Authenticate"] = challenge
            return response
    return None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api(request):
        return envelope(400, "invalid", "the request is malformed, or its host is not in QADRA_ALLOWED_HOSTS")
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _is_under(request, "/v1/"):
        return envelope(404, "not_found", f"there is nothing at this address; {_OPENAI_ROUTES}")
    if is_api(request):
        return envelope(404, "not_found", "there is nothing at this address")
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if outage := outages.behind(sys.exception()):
        if is_api(request) or "text/html" not in request.headers.get("Accept", ""):
            return error_response(outage)
        page = render_to_string("error.html", {"heading": "Out of service", "cause": outage.message})
        return HttpResponse(page, status=outage.status)
    if is_api(request):
        return envelope(500, "internal", INTERNAL)
    return defaults.server_error(request)


def is_api(request: HttpRequest) -> bool:
    return _is_under(request, "/api/") or _is_under(request, "/v1/")


def _is_under(request: HttpRequest, prefix: str) -> bool:
    return f"{request.path_info}/".startswith(prefix)
