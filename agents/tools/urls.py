from django.urls import path

from agents.tools import api

urlpatterns = [
    path("api/tools", api.Tools.as_view()),
    path("api/tools/calls", api.Calls.as_view()),
    path("api/tools/<str:name>/execute", api.ExecuteTool.as_view()),
]
