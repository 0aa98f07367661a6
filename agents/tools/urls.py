from django.urls import path, re_path

from agents.mcp import view as mcp
from agents.tools import api

urlpatterns = [
    path("api/tools", api.Tools.as_view()),
    path("api/tools/calls", api.Calls.as_view()),
    path("api/tools/<str:name>/execute", api.ExecuteTool.as_view()),
    re_path(r"^mcp/?$", mcp.serve),
]
