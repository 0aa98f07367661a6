from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

PATHS = frozenset({"/health/live", "/health/ready", "/metrics"})


def middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Probes and scrapers call a process by its own address, and often. So they skip the host check and the limit."""

    def probed(request: HttpRequest) -> HttpResponse:
        return resolve(request.path_info).func(request) if request.path_info in PATHS else respond(request)

    return probed
