"""The admin site, which people enter by their role."""

from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from qadra.core import members
from qadra.core.actors import APPROVER, BUILT_IN_ROLES, OPERATOR, Actor
from qadra.core.errors import Forbidden
from qadra.core.models import Tenant
from qadra.web import pages


def is_superuser(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and request.user.is_superuser


def actor_of(request: HttpRequest) -> Actor:
    """Return the signed-in member's actor. A superuser who is in no tenant acts as an admin of the default one."""
    try:
        return pages.actor_of(request)
    except Forbidden:
        if not (isinstance(request.user, User) and request.user.is_superuser):
            raise
        tenant = members.tenant_named(members.DEFAULT_TENANT)
        return Actor(tenant=tenant, user=request.user, roles=frozenset(BUILT_IN_ROLES))


def actor_in(request: HttpRequest, tenant: Tenant) -> Actor:
    """Return who acts on a record of this tenant. A superuser is an admin of every tenant; others only of their own."""
    actor = actor_of(request)
    return replace(actor, tenant=tenant, roles=frozenset(BUILT_IN_ROLES)) if actor.is_superuser else actor


class AdminSite(admin.AdminSite):
    site_header = site_title = "Qadra"
    index_title = "Admin"
    index_template = "admin/front.html"

    def has_permission(self, request: HttpRequest) -> bool:
        try:
            return request.user.is_active and (is_superuser(request) or actor_of(request).holds(OPERATOR, APPROVER))
        except Forbidden:
            return False

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """Handle anyone whom the admin turns away. The admin has no sign-in page of its own, and uses the site's."""
        if not request.user.is_authenticated:
            return redirect_to_login(request.GET.get("next", reverse("admin:index")))
        if self.has_permission(request):
            return redirect("admin:index")
        return pages.error_page(request, Forbidden("you need the role operator, approver or admin to use the admin"))
