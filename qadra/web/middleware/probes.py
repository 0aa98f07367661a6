from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from qadra.web.middleware import GetResponse

PATHS = frozenset({"/health/live", "/health/ready", "/metrics"})


def middleware(get_response: GetResponse) -> GetResponse:
    """Answer probes and scrapes before the host check and the rate limit: they call often, by the process's address."""

    def probed(request: HttpRequest) -> HttpResponse:
        return resolve(request.path_info).func(request) if request.path_info in PATHS else get_response(request)

    return probed
