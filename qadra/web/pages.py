"""What every page shares: the session login, the tenant that a link belongs to, the error page, and the navigation."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from qadra.core import members
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden, NotFound, QadraError
from qadra.web.accounts import sessions

_HEADINGS = {
    400: "That cannot be done",
    401: "You are not signed in",
    403: "Not allowed",
    404: "Not found",
    409: "That is no longer possible",
    503: "Not available just now",
}


@dataclass(frozen=True, kw_only=True)
class NavLink:
    label: str
    route: str
    roles: tuple[str, ...]
    order: int
    count: Callable[[Actor], int] | None


Finder = Callable[[Actor, UUID], object]
"""A function that raises `NotFound` or `Forbidden` unless the actor may see the record with this id."""

_links: dict[str, NavLink] = {}
_finders: defaultdict[str, list[Finder]] = defaultdict(list)


def add_link(
    label: str, route: str, *, roles: tuple[str, ...] = (), order: int = 50, count: Callable[[Actor], int] | None = None
) -> None:
    """Add a navigation link to a named route, for holders of any of `roles` or else everyone. Call it in `ready`."""
    _links[route] = NavLink(label=label, route=route, roles=roles, order=order, count=count)


def links(actor: Actor) -> list[NavLink]:
    visible = (link for link in _links.values() if not link.roles or actor.holds(*link.roles))
    return sorted(visible, key=lambda link: link.order)


def add_finder(prefix: str, finder: Finder) -> None:
    """Open the pages under `PREFIX<uuid:id>` in whichever of a member's tenants has the record. Call it in `ready`."""
    _finders[prefix].append(finder)


def actor_of(request: HttpRequest) -> Actor:
    """Return the signed-in member's actor, which is read once for each request."""
    if "_actor" not in vars(request):
        assert isinstance(request.user, User)
        vars(request)["_actor"] = sessions.actor_for(request.user, request.session)
    return vars(request)["_actor"]


def page(view: Callable[Concatenate[HttpRequest, Actor, ...], HttpResponse]) -> Callable[..., HttpResponse]:
    """Put `view(request, actor, …)` behind the login. A QadraError becomes a page with its message and its status."""

    @login_required
    @wraps(view)
    def serve(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            if "id" in kwargs:
                _enter_tenant_of(request, kwargs["id"])
            return view(request, actor_of(request), *args, **kwargs)
        except QadraError as error:
            return error_page(request, error)

    return serve


def _enter_tenant_of(request: HttpRequest, id: UUID) -> None:
    """Act in another of the member's tenants, if that is where they can see the record that the address names."""
    assert request.resolver_match
    assert isinstance(request.user, User)
    current, finders = actor_of(request), _finders.get(request.resolver_match.route.partition("<uuid:id>")[0])
    if not finders or not (tenants := members.other_tenants(current)) or _sees(current, finders, id):
        return
    others = sessions.actors_in(tenants, request.user, request.session)
    if (actor := next((other for other in others if _sees(other, finders, id)), None)) is None:
        return
    vars(request)["_actor"] = actor
    # A script's request, or another site's image or frame, must not move the session behind the member's back.
    if request.headers.get("Sec-Fetch-Dest", "document") == "document":
        sessions.follow_link(request.session, actor.tenant)
        messages.info(request, f"You are now in {actor.tenant}, where this belongs. You were in {current.tenant}.")


def _sees(actor: Actor, finders: list[Finder], id: UUID) -> bool:
    for find in finders:
        with suppress(NotFound, Forbidden):
            find(actor, id)
            return True
    return False


def way_back(address: str) -> str:
    """Return where a form asked to lead afterwards if that is on this site, and otherwise the inbox."""
    return address if address.startswith("/") and url_has_allowed_host_and_scheme(address, None) else reverse("inbox")


def error_page(request: HttpRequest, error: QadraError) -> HttpResponse:
    context = {"heading": _HEADINGS.get(error.status, "Qadra failed"), "cause": error.message.removesuffix(".")}
    return render(request, "error.html", context, status=error.status)
