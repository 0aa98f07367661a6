from django.urls import include, path

urlpatterns = [
    path("api/", include("agents.api.urls")),
    path("chat/", include("agents.chat.page")),
    path("", include("agents.tools.urls")),
]
