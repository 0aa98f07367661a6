from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.http import JsonResponse
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from qadra.core.api import errors
from qadra.core.api.me import ConnectionsView, MeView
from qadra.core.console.password import PasswordView

admin.autodiscover()

urlpatterns = [
    path("", RedirectView.as_view(url="/flows/")),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", PasswordView.as_view(), name="password"),
    path("health/live", lambda request: JsonResponse({"status": "ok"})),
    path("api/schema", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs", SpectacularSwaggerView.as_view(url_name="api-schema"), name="api-docs"),
    path("api/me", MeView.as_view()),
    path("api/connections", ConnectionsView.as_view()),
    path("admin/", admin.site.urls),
    *(path("", include(f"{app}.urls")) for app in ("flows", "knowledge", "approvals", "agents")),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
