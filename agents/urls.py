from django.urls import include, path, re_path

from agents.mcp_server.views import serve

urlpatterns = [
    path("api/", include("agents.api.urls")),
    path("v1/", include("agents.openai_api.views")),
    path("chat/", include("agents.chat.pages")),
    re_path(r"^mcp/?$", serve),
]
