from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from qadra.web.middleware import GetResponse

PATHS = frozenset({"/health/live", "/health/ready", "/metrics"})


def middleware(get_response: GetResponse) -> GetResponse:
    """Probes and scrapers call a process by its own address, and often. So they skip the host check and the limit."""

    def probed(request: HttpRequest) -> HttpResponse:
        return resolve(request.path_info).func(request) if request.path_info in PATHS else get_response(request)

    return probed
