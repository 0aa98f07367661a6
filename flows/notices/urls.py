from django.urls import path

from flows.notices import api

urlpatterns = [
    path("api/notices/hooks", api.HookListView.as_view()),
    path("api/notices/hooks/<uuid:id>", api.HookDetailView.as_view()),
    path("api/notices/hooks/<uuid:id>/test", api.HookTestView.as_view()),
    path("api/notices/deliveries", api.DeliveryListView.as_view()),
]
