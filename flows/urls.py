from django.urls import include, path

urlpatterns = [
    path("api/", include("flows.api.urls")),
    path("", include("flows.pages.canvas")),
    path("", include("flows.pages.inbox")),
    path("", include("flows.pages.inbox_item")),
    path("", include("flows.pages.publishing")),
    path("", include("flows.statistics.urls")),
    path("", include("flows.triggers.urls")),
    path("", include("flows.notices.urls")),
]
