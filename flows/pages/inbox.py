"""The inbox: everything that waits for a member, each as a plain form."""

from itertools import islice
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from pydantic import Field

from qadra.core import inbox
from qadra.core.actors import Actor
from qadra.core.pages import page
from qadra.core.shapes import Given, parse

PAGE_SIZE = 20


class Place(Given):
    page: int = Field(1, ge=1, le=100_000)


@page
def everything(request: HttpRequest, actor: Actor) -> HttpResponse:
    number = parse(Place, {"page": request.GET.get("page", 1)}).page
    items = list(islice(inbox.items(actor), (number - 1) * PAGE_SIZE, number * PAGE_SIZE + 1))
    context = {"items": items[:PAGE_SIZE], "newer": number - 1, "older": number + 1 if items[PAGE_SIZE:] else None}
    return render(request, "inbox/list.html", context)


@page
def one(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    item = next(inbox.items(actor, id), None)
    return render(request, "inbox/one.html", {"item": item}, status=200 if item else 404)


urlpatterns = [
    path("inbox/", everything, name="inbox"),
    path("inbox/<uuid:id>/", one, name="inbox-question"),
]
