from collections.abc import Callable

from django.http import HttpRequest, HttpResponse


def optional_slash(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware: API routes are declared without a closing slash, and answer with one too."""

    def trimmed(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(("/api/", "/health/")):
            request.path_info = request.path_info.removesuffix("/")
        return respond(request)

    return trimmed
