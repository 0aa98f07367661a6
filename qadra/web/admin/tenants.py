from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from qadra.core import members
from qadra.core.models import Tenant
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.site import is_superuser


class SuperuserAdmin(ServiceAdmin):
    """The base of admin pages that only a superuser may use."""

    spans_tenants = True

    def holds(self, request: HttpRequest, *roles: str) -> bool:
        return is_superuser(request)


@admin.register(Tenant)
class TenantAdmin(SuperuserAdmin):
    """Scripts know a tenant by its name, and it holds all of a team's work, so it is neither renamed nor deleted."""

    tenant_path = "pk"
    never = ("change", "delete")
    list_display = ["name", "created_at"]
    search_fields = ["name"]
    ordering = ["name"]
    fields = ["name"]

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Any) -> Tenant:
        return members.tenant_named(data["name"], create=True)
