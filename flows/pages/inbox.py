"""The inbox's pages: what waits for a member, and what they have decided."""

from collections import Counter
from collections.abc import Mapping
from typing import cast

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache

from flows.pages import inbox_lists
from qadra.core.actors import Actor
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import parse
from qadra.web import inbox
from qadra.web.pages import page

FEW = 3
"""A list of no more than this many shows their cards at once. A longer one fetches each as its row is opened."""


@page
def item_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    params = parse(inbox_lists.WaitingParams, _given(request))
    listed, facets = inbox_lists.waiting(actor, params)
    is_short = listed.total <= FEW
    rows = cast(list[inbox.WaitingRow], listed.rows)
    drawn = [row.id for row in rows if is_short or not row.has_live_card]
    cards = {item.id: item for item in inbox.items(actor, drawn)} if drawn else {}
    kinds = {source.kind: source.label for source in inbox.sources()}
    context = {
        "params": params,
        "page": listed,
        "entries": [(row, cards.get(row.id)) for row in rows if row.id in cards or row.id not in drawn],
        "is_short": is_short and params.page == 1,
        "can_review": any(row.is_reviewable for row in rows),
        "soon": timezone.now() + inbox_lists.SOON,
        "menus": [
            (name, _options(facets[name], getattr(params, name), kinds if name == "kind" else {}))
            for name in inbox_lists.FACETS
        ],
    }
    return render(request, "inbox/list.html", context)


@page
def decided_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    params = parse(inbox_lists.ListParams, _given(request))
    return render(request, "inbox/decided.html", {"params": params, "page": inbox_lists.decided(actor, params)})


@never_cache
@page
def item_count(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Tell the top bar of an open page how many items wait now."""
    return JsonResponse({"count": inbox.count(actor)})


def _given(request: HttpRequest) -> dict[str, str]:
    """Return the parameters that have a value, since a form also sends the fields that were left empty."""
    return {name: clean_text(value) for name, value in request.GET.dict().items() if value.strip()}


def _options(counts: Counter[str], chosen: str, labels: Mapping[str, str]) -> list[tuple[str, str, bool]]:
    """Return a menu's values, their labels and which is chosen. That one stays when nothing is left of it."""
    values = sorted({*counts, chosen} - {""}, key=str.casefold)
    return [(value, f"{labels.get(value, value)} ({counts[value]:,})", value == chosen) for value in values]


urlpatterns = [
    path("inbox/", item_list, name="inbox"),
    path("inbox/decided/", decided_list, name="inbox-decided"),
    path("inbox/count/", item_count, name="inbox-count"),
]
