"""The envelope that every error under /api comes in."""

from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from rest_framework import exceptions

from qadra.core import correlation
from qadra.core.errors import QadraError


def envelope(status: int, code: str, message: str, details: Any = None) -> JsonResponse:
    error = {"code": code, "message": message, "details": details, **vars(correlation.current())}
    return JsonResponse({"error": error}, status=status)


def error_response(error: QadraError) -> JsonResponse:
    response = envelope(error.status, error.code, error.message, error.details)
    if error.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def handle(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Handle an exception for DRF. One that is not handled here is a bug in Qadra, and reaches `server_error`."""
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
    if _is_api(request):
        return envelope(400, "invalid", "the request is malformed, or its host is not in QADRA_ALLOWED_HOSTS")
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _is_api(request):
        return envelope(404, "not_found", "there is nothing at this address")
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if _is_api(request):
        return envelope(500, "internal", "Qadra failed; the server's log has the cause under this request id")
    return defaults.server_error(request)


def _is_api(request: HttpRequest) -> bool:
    return f"{request.path_info}/".startswith("/api/")
