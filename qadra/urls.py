from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from qadra.operations import health, prometheus
from qadra.web import oauth
from qadra.web.accounts import login, self_service
from qadra.web.accounts.password import PasswordView
from qadra.web.api import connections, errors
from qadra.web.api.me import MeView

admin.autodiscover()
api_docs = SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="api_docs.html")

urlpatterns = [
    path("", include("flows.urls")),  # first, since routes are tried in order and it has the busiest
    path("", RedirectView.as_view(url="/flows/")),
    path("login/", login.LoginView.as_view(), name="login"),
    path("login/sso/", login.sign_on, name="sign-on"),
    path("login/sso/callback/", login.callback, name="sign-on-callback"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", PasswordView.as_view(), name="password"),
    path("tokens/", self_service.own_tokens, name="tokens"),
    path("tokens/<uuid:id>/revoke/", self_service.revoke_token, name="revoke-token"),
    path("tenant/", self_service.switch_tenant, name="switch-tenant"),
    path("oauth/connect/<uuid:id>/", oauth.connect, name="oauth-connect"),
    path("oauth/disconnect/<uuid:id>/", oauth.disconnect, name="oauth-disconnect"),
    path("oauth/callback/<slug:tenant>/<slug:name>/", oauth.callback, name="oauth-callback"),
    path("health/live", health.live),
    path("health/ready", health.ready),
    path("metrics", prometheus.scrape),
    path("api/schema", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs", api_docs, name="api-docs"),
    path("api/me", MeView.as_view()),
    path("api/connections", connections.ConnectionListView.as_view()),
    path("api/connections/<slug:name>", connections.ConnectionDetailView.as_view()),
    path("api/connections/<slug:name>/test", connections.ConnectionTestView.as_view()),
    path("api/models", connections.ModelsView.as_view()),
    path("admin/", admin.site.urls),
    *(path("", include(f"{app}.urls")) for app in ("flows.spend", "knowledge", "approvals", "agents")),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
