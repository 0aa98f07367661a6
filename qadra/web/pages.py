"""What every page shares: the session login, the error page, and the navigation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from qadra.core.actors import Actor
from qadra.core.errors import QadraError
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


_links: dict[str, NavLink] = {}


def add_link(
    label: str, route: str, *, roles: tuple[str, ...] = (), order: int = 50, count: Callable[[Actor], int] | None = None
) -> None:
    """Add a navigation link to a named route, for holders of any of `roles` or else everyone. Call it in `ready`."""
    _links[route] = NavLink(label=label, route=route, roles=roles, order=order, count=count)


def links(actor: Actor) -> list[NavLink]:
    visible = (link for link in _links.values() if not link.roles or actor.holds(*link.roles))
    return sorted(visible, key=lambda link: link.order)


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
            return view(request, actor_of(request), *args, **kwargs)
        except QadraError as error:
            return error_page(request, error)

    return serve


def error_page(request: HttpRequest, error: QadraError) -> HttpResponse:
    context = {"heading": _HEADINGS.get(error.status, "Qadra failed"), "cause": error.message.removesuffix(".")}
    return render(request, "error.html", context, status=error.status)
