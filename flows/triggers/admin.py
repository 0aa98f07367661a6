from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from flows.triggers import editing
from flows.triggers.models import Firing, Trigger
from flows.triggers.schemas import TriggerChanges
from qadra.core.actors import OPERATOR
from qadra.web.admin_site.base import TenantScopedAdmin


@admin.register(Trigger)
class TriggerAdmin(TenantScopedAdmin):
    """Every trigger of the tenant, to pause, resume or delete. Each is edited on its own page."""

    tenant_path = "flow__tenant"
    change_roles = (OPERATOR,)
    never = ("add", "change")
    list_display = ["name", "flow", "kind", "cron", "run_as", "is_active", "next_tick"]
    list_select_related = ["flow", "member__user"]
    list_filter = ["kind", "is_active"]
    search_fields = ["name", "flow__name"]
    ordering = ["flow__name", "name"]
    fields = readonly_fields = ("name", "flow", "kind", "cron", "run_as", "is_active", "next_tick", "page")
    actions = ["pause", "resume"]

    def page(self, trigger: Trigger) -> str:
        return format_html('<a href="{}">Edit this trigger</a>', reverse("trigger", args=[trigger.id]))

    def delete_model(self, request: HttpRequest, obj: Trigger) -> None:
        editing.delete(self.actor(request), obj)

    @admin.action(description="Pause the selected triggers", permissions=["delete"])
    def pause(self, request: HttpRequest, selected: QuerySet[Trigger]) -> None:
        self._set_active(request, selected, is_active=False)

    @admin.action(description="Resume the selected triggers", permissions=["delete"])
    def resume(self, request: HttpRequest, selected: QuerySet[Trigger]) -> None:
        self._set_active(request, selected, is_active=True)

    def _set_active(self, request: HttpRequest, selected: QuerySet[Trigger], *, is_active: bool) -> None:
        for trigger in selected:
            editing.update(self.actor(request), trigger, TriggerChanges(is_active=is_active))
            self.message_user(request, f"{'Resumed' if is_active else 'Paused'} “{trigger}”.")


@admin.register(Firing)
class FiringAdmin(TenantScopedAdmin):
    tenant_path = "flow__tenant"
    view_roles = (OPERATOR,)
    list_display = ["created_at", "flow", "trigger", "outcome", "message"]
    list_select_related = ["flow", "trigger"]
    list_filter = ["outcome"]
    ordering = ["-created_at"]
    fields = ["created_at", "flow", "trigger", "tick", "outcome", "message", "execution"]
