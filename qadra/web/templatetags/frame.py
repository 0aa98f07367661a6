import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils import dateformat
from django.utils.html import format_html

from qadra.core import members
from qadra.core.actors import Actor
from qadra.core.errors import Forbidden
from qadra.web import pages, submissions

register = template.Library()


@register.inclusion_tag("frame/topbar.html", takes_context=True)
def topbar(context: template.Context) -> dict[str, Any]:
    """Render the top bar. The server error page is rendered with no request, and so makes no query here."""
    request = context.get("request")
    if request is None or not hasattr(request, "user") or not request.user.is_authenticated:
        return {}
    values: dict[str, Any] = {"username": request.user.get_username()}
    values["has_password"] = request.user.has_usable_password()
    with suppress(Forbidden):  # a member of no tenant can still sign out
        actor = pages.actor_of(request)
        links = [_link_context(link, actor, request.path) for link in pages.links(actor)]
        values |= {"actor": actor, "roles": sorted(actor.roles), "links": links, "others": members.other_tenants(actor)}
    return values


@register.simple_tag
def submission_key() -> str:
    """Render the hidden field by which `submissions.once` knows one copy of a form from another."""
    return format_html('<input type="hidden" name="{}" value="{}">', submissions.KEY_FIELD, secrets.token_urlsafe(32))


@register.filter
def moment(at: datetime | str | None, precision: str = "minutes") -> str:
    """Render a time, to the minute or with `:"seconds"`. It is written in UTC, and times.js makes it the viewer's."""
    if not at:
        return ""
    at = (datetime.fromisoformat(at) if isinstance(at, str) else at).astimezone(UTC)
    text = dateformat.format(at, "j M Y, H:i:s" if precision == "seconds" else "j M Y, H:i")
    return format_html('<time datetime="{}" data-moment="{}">{} UTC</time>', at.isoformat(), precision, text)


def _link_context(link: pages.NavLink, actor: Actor, path: str) -> dict[str, Any]:
    url, count = reverse(link.route), link.count(actor) if link.count else 0
    values = {"label": link.label, "url": url, "is_current": path.startswith(url), "count": count}
    with suppress(NoReverseMatch):  # the page keeps a count current only if the link has such a route
        values["count_url"] = reverse(f"{link.route}-count") if link.count else None
    return values
