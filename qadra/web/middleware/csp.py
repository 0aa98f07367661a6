"""The content security policy: a page loads only what Qadra serves, and runs no inline script."""

from django.http import HttpRequest, HttpResponse

from qadra.web.middleware import GetResponse

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)


def middleware(get_response: GetResponse) -> GetResponse:
    def with_policy(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return with_policy
