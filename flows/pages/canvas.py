"""The pages that the canvas draws. Each is a shell: the bundle built from flows/canvas fills it from the API."""

from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path


@login_required
def shell(request: HttpRequest, page: str, id: UUID | None = None) -> HttpResponse:
    return render(request, "canvas/page.html", {"page": page, "id": id})


urlpatterns = [
    path("flows/", shell, {"page": "flows"}, name="flow-list"),
    path("flows/<uuid:id>/", shell, {"page": "editor"}, name="flow-editor"),
    path("executions/", shell, {"page": "executions"}, name="execution-list"),
    path("executions/<uuid:id>/", shell, {"page": "execution"}, name="execution"),
]
