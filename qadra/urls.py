from django.contrib.auth.views import LoginView, LogoutView
from django.http import JsonResponse
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from qadra.core.api import errors
from qadra.core.api.me import ConnectionsView, MeView

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="api-docs")),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("health/live", lambda request: JsonResponse({"status": "ok"})),
    path("api/schema", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/docs", SpectacularSwaggerView.as_view(url_name="api-schema"), name="api-docs"),
    path("api/me", MeView.as_view()),
    path("api/connections", ConnectionsView.as_view()),
    path("api/", include("flows.api.urls")),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
