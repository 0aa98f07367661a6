"""The inbox: everything that waits for a member, each as a plain form."""

from itertools import islice

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.cache import never_cache
from pydantic import Field

from qadra.core.actors import Actor
from qadra.core.schemas import RequestModel, parse
from qadra.web import inbox
from qadra.web.pages import page

PAGE_SIZE = 20


class InboxParams(RequestModel):
    page: int = Field(1, ge=1, le=100_000)


@page
def item_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    number = parse(InboxParams, {"page": request.GET.get("page", 1)}).page
    items = list(islice(inbox.items(actor), (number - 1) * PAGE_SIZE, number * PAGE_SIZE + 1))
    context = {"items": items[:PAGE_SIZE], "newer": number - 1, "older": number + 1 if items[PAGE_SIZE:] else None}
    return render(request, "inbox/list.html", context)


@never_cache
@page
def item_count(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Tell the top bar of an open page how many items wait now."""
    return JsonResponse({"count": inbox.count(actor)})


urlpatterns = [
    path("inbox/", item_list, name="inbox"),
    path("inbox/count/", item_count, name="inbox-count"),
]
