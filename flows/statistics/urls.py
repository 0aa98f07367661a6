from django.urls import path

from flows.statistics import api, pages

urlpatterns = [
    path("api/flows/<uuid:id>/statistics", api.StatisticsView.as_view()),
    path("flows/<uuid:id>/statistics/", pages.statistics, name="flow-statistics"),
]
