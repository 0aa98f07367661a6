from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from qadra.core.api import errors
from qadra.core.api.me import ConnectionsView, MeView
from qadra.core.console.password import PasswordView
from qadra.core.identity import account, signing_in
from qadra.operations import health, scraping

admin.autodiscover()
api_docs = SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="api_docs.html")

urlpatterns = [
    path("", RedirectView.as_view(url="/flows/")),
    path("login/", signing_in.LoginView.as_view(), name="login"),
    path("login/sso/", signing_in.sign_on, name="sign-on"),
    path("login/sso/callback/", signing_in.callback, name="sign-on-callback"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", PasswordView.as_view(), name="password"),
    path("tokens/", account.own_tokens, name="tokens"),
    path("tokens/<uuid:id>/revoke/", account.revoke_token, name="revoke-token"),
    path("tenant/", account.switch_tenant, name="switch-tenant"),
    path("health/live", health.live),
    path("health/ready", health.ready),
    path("metrics", scraping.scrape),
    path("api/schema", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs", api_docs, name="api-docs"),
    path("api/me", MeView.as_view()),
    path("api/connections", ConnectionsView.as_view()),
    path("admin/", admin.site.urls),
    *(path("", include(f"{app}.urls")) for app in ("flows", "knowledge", "approvals", "agents")),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
