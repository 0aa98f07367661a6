"""The Connect button of a connection that uses OAuth, and the page to which the provider sends a person back."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.text import capfirst
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from qadra import connections
from qadra.connections import access
from qadra.connections.oauth import grants, tokens
from qadra.core import db, encryption
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, QadraError
from qadra.core.models import Connection
from qadra.web import pages
from qadra.web.admin_site.site import actor_in, actor_of, is_superuser
from qadra.web.models import Submission

ATTEMPT_SECONDS = 15 * 60


def panel(request: HttpRequest, connection: Connection) -> str:
    """Return the HTML of a connection's OAuth status and buttons, for its change form. Without OAuth it is empty."""
    try:
        credentials = connections.credentials(connection)
        if not credentials.oauth:
            return ""
        stored = tokens.read(connection, tokens.binding_of(credentials))
    except encryption.UnreadableSecret:
        return ""
    context = {
        "connection": connection,
        "row": stored and stored.row,
        "has_lapsed": stored and (stored.row.is_revoked or not (stored.tokens.refresh or stored.tokens.is_valid)),
        "needs_person": bool(credentials.oauth.authorize_url),
        "redirect_uri": _redirect_uri(request, connection),
        "may_edit": access.may_edit(actor_in(request, connection.tenant), connection),
    }
    return render_to_string("oauth/panel.html", context)


def _signed_in(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Act as `pages.page` does, but let in a superuser who is in no tenant, as the admin does."""

    @login_required
    @wraps(view)
    def serve(request: HttpRequest, **arguments: Any) -> HttpResponse:
        try:
            return view(request, **arguments)
        except QadraError as error:
            return pages.error_page(request, error)

    return serve


@never_cache
@_signed_in
@require_POST
def connect(request: HttpRequest, id: UUID) -> HttpResponse:
    """Send a person to the provider by way of a page. A redirect would be held to the policy's `form-action`."""
    _, connection = _editable(request, pk=id)
    url, attempt = grants.begin(connection, _redirect_uri(request, connection))
    request.session[_session_key(connection)] = encryption.encrypt(json.dumps(asdict(attempt)))
    return render(request, "oauth/leaving.html", {"connection": connection, "url": url})


@never_cache
@_signed_in
@require_GET
def callback(request: HttpRequest, tenant: str, name: str) -> HttpResponse:
    actor, connection = _editable(request, tenant__name=tenant, name=name)
    try:
        attempt = _take_attempt(request, connection)
        given = grants.finish(actor, connection, attempt, _code(request))
    except QadraError as error:
        messages.error(request, f"{capfirst(error.message)}.")
        return _to_its_page(connection)
    messages.success(request, f"“{connection}” is connected.")
    if given.expires_at and not given.refresh:
        advice = "Most providers give one for the scope offline_access, and Google for access_type=offline."
        messages.warning(request, f"The provider gave no refresh token, so the access will expire. {advice}")
    return _to_its_page(connection)


@_signed_in
@require_POST
def disconnect(request: HttpRequest, id: UUID) -> HttpResponse:
    actor, connection = _editable(request, pk=id)
    grants.disconnect(actor, connection)
    messages.success(request, f"“{connection}” is disconnected.")
    return _to_its_page(connection)


def _editable(request: HttpRequest, **lookup: Any) -> tuple[Actor, Connection]:
    rows = Connection.objects.select_related("tenant").filter(**lookup)
    connection = db.one(rows if is_superuser(request) else rows.filter(tenant=actor_of(request).tenant), "connection")
    actor = actor_in(request, connection.tenant)
    return actor, access.editable(actor, connection.name)


def _redirect_uri(request: HttpRequest, connection: Connection) -> str:
    """Return a connection's own callback. With a shared one, a provider could have another's code sent to it."""
    path = reverse("oauth-callback", args=[connection.tenant.name, connection.name])
    return f"{settings.QADRA_URL}{path}" if settings.QADRA_URL else request.build_absolute_uri(path)


def _session_key(connection: Connection) -> str:
    return f"oauth:{connection.pk}"


def _take_attempt(request: HttpRequest, connection: Connection) -> grants.Attempt:
    """Return the attempt that this session began and that the provider is answering, once only."""
    kept = request.session.get(_session_key(connection))
    attempt = kept and grants.Attempt(**json.loads(encryption.decrypt(kept, of="this attempt")))
    if attempt and constant_time_compare(attempt.state, request.GET.get("state", "")):
        del request.session[_session_key(connection)]
        # Two requests can read one session at once, and a provider revokes the grant of a code that is used twice.
        with db.writing():
            _, is_first = Submission.objects.get_or_create(digest=hashlib.sha256(attempt.state.encode()).hexdigest())
        if is_first and time.time() < attempt.began_at + ATTEMPT_SECONDS:
            return attempt
    raise Invalid(
        "this answer from the provider has been used, has expired, or was not asked for in this session, so nothing "
        "was changed; to connect, press Connect on this page"
    )


def _code(request: HttpRequest) -> str:
    """Return the provider's code. Of an error only the name is quoted, as its description could say anything."""
    error, code = request.GET.get("error", ""), request.GET.get("code", "")
    if error or not code:
        named = f" ({error})" if re.fullmatch(r"[\w.-]{1,60}", error, re.ASCII) else ""
        raise Invalid(f"the provider granted no access{named}, so nothing was changed")
    return code


def _to_its_page(connection: Connection) -> HttpResponse:
    return redirect("admin:core_connection_change", connection.pk)
