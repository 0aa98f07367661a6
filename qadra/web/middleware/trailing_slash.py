from django.http import HttpRequest, HttpResponse

from qadra.web.middleware import GetResponse


def middleware(get_response: GetResponse) -> GetResponse:
    """Strip a trailing slash from API paths. Their routes are declared without one, and answer with one too."""

    def trimmed(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(("/api/", "/v1/", "/health/")):
            request.path_info = request.path_info.removesuffix("/")
        return get_response(request)

    return trimmed
