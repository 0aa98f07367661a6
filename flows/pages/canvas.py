"""The pages of the canvas. Each is an empty shell, which the bundle built from flows/canvas fills from the API."""

import json
from pathlib import Path
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.urls import path

from flows.services import access
from qadra.core.actors import Actor
from qadra.web.pages import page

MANIFEST = Path(__file__).parent.parent / "static" / "canvas" / "manifest.json"


@page
def flow_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _shell(request, "flows", "Flows")


@page
def flow_editor(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    return _shell(request, "editor", access.flow(actor, id).name, id)


@page
def execution_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _shell(request, "executions", "Executions")


@page
def execution(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    return _shell(request, "execution", f"Execution of {access.execution(actor, id).flow_name}", id)


def _shell(request: HttpRequest, name: str, title: str, id: UUID | None = None) -> HttpResponse:
    if not MANIFEST.exists():
        return render(request, "canvas/unbuilt.html", status=503)
    get_token(request)  # sets the cookie that the bundle's requests echo
    bundle = json.loads(MANIFEST.read_text(encoding="utf-8"))["src/main.tsx"]
    return render(request, "canvas/page.html", {"page": name, "title": title, "id": id, "bundle": bundle})


urlpatterns = [
    path("flows/", flow_list, name="flow-list"),
    path("flows/<uuid:id>/", flow_editor, name="flow-editor"),
    path("executions/", execution_list, name="execution-list"),
    path("executions/<uuid:id>/", execution, name="execution"),
]
