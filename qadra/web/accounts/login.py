"""The sign-in page, and the redirects to the identity provider and back."""

import hashlib
import unicodedata
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth import views
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from qadra.core import provisioning, rates
from qadra.core.errors import NotFound, QadraError
from qadra.core.rates import Rate
from qadra.web import pages
from qadra.web.middleware import proxies

# Limits on wrong passwords. A stranger meets the first limit long before they could lock someone else out.
RATE_PER_NAME_AND_ADDRESS = Rate(10, 900)
RATE_PER_ADDRESS = RATE_PER_NAME = Rate(100, 900)

_NEXT = "after_sign_on"


class LoginView(views.LoginView):
    def get_context_data(self, **context: Any) -> dict[str, Any]:
        provider = settings.QADRA_OIDC_NAME if settings.QADRA_OIDC_ISSUER else None
        return super().get_context_data(provider=provider, **context)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Count the attempt before checking it, or many simultaneous attempts would all be let through."""
        taken, wait = [], 0
        for key, rate in _limits(request).items():
            if wait := rates.take(key, rate):
                break
            taken.append((key, rate))
        response = self._throttled(wait) if wait else super().post(request, *args, **kwargs)
        if response.status_code != 200:
            for key, rate in taken:
                rates.refund(key, rate)
        return response

    def _throttled(self, wait: int) -> HttpResponse:
        context = self.get_context_data(form=self.get_form_class()(self.request), minutes=-(-wait // 60))
        return self.render_to_response(context, status=429, headers={"Retry-After": str(wait)})


def _limits(request: HttpRequest) -> dict[str, Rate]:
    typed = unicodedata.normalize("NFKC", request.POST.get("username", "").strip()[:1000])  # as the form reads it
    name = hashlib.sha256(typed.encode(errors="replace")).hexdigest()[:32]
    address = proxies.client_network(request.META.get("REMOTE_ADDR", ""))
    return {
        f"login:{address}": RATE_PER_ADDRESS,  # first, so one client cannot open a count for any number of names
        f"login:{name}:{address}": RATE_PER_NAME_AND_ADDRESS,
        f"login:{name}": RATE_PER_NAME,
    }


def sign_on(request: HttpRequest) -> HttpResponse:
    next_url, path = request.GET.get("next", ""), reverse("sign-on-callback")
    request.session[_NEXT] = next_url if url_has_allowed_host_and_scheme(next_url, request.get_host()) else "/"
    try:
        callback = f"{settings.QADRA_URL}{path}" if settings.QADRA_URL else request.build_absolute_uri(path)
        return _provider().begin(request, callback)
    except QadraError as error:
        return pages.error_page(request, error)


def callback(request: HttpRequest) -> HttpResponse:
    try:
        user = provisioning.sign_in(_provider().finish(request))
    except QadraError as error:
        return pages.error_page(request, error)
    next_url = request.session.pop(_NEXT, "/")
    auth.login(request, user)
    return HttpResponseRedirect(next_url)


def _provider() -> Any:
    if not settings.QADRA_OIDC_ISSUER:
        raise NotFound("single sign-on is not set up here")
    from qadra.web.accounts import oidc

    return oidc
