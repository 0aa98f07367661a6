from django.urls import path

from flows.notices import api

urlpatterns = [
    path("api/notices/hooks", api.Hooks.as_view()),
    path("api/notices/hooks/<uuid:id>", api.OneHook.as_view()),
    path("api/notices/hooks/<uuid:id>/test", api.Trial.as_view()),
    path("api/notices/deliveries", api.Deliveries.as_view()),
]
