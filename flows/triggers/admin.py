from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from flows.triggers import access, editing, signatures
from flows.triggers.models import Firing, FiringOutcome, Trigger
from flows.triggers.schemas import TriggerChanges
from qadra.core.actors import OPERATOR
from qadra.web.admin_site.base import TenantScopedAdmin
from qadra.web.admin_site.fields import badge


class SwitchedOnFilter(admin.BooleanFieldListFilter):
    """A filter by `is_active`, under another title, since a trigger that is switched on may still be blocked."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = "switched on"


@admin.register(Trigger)
class TriggerAdmin(TenantScopedAdmin):
    """Every trigger of the tenant, to pause, resume or delete. Each is edited on its own page."""

    has_history = True
    tenant_path = "flow__tenant"
    change_roles = (OPERATOR,)
    never = ("add", "change")
    list_display = ["name", "flow", "kind", "source", "run_as", "status", "next_tick"]
    list_select_related = access.RELATED
    list_filter = ["kind", "trusted_source", ("is_active", SwitchedOnFilter)]
    search_fields = ["name", "flow__name"]
    ordering = ["flow__name", "name"]
    fields = readonly_fields = (
        *("name", "flow", "kind", "source", "trusted_source", "run_as"),
        *("status_with_reason", "next_tick", "page"),
    )
    actions = ["pause", "resume"]

    def source(self, trigger: Trigger) -> str:
        if trigger.kind == "mailbox":
            return f"{trigger.folder} of {trigger.connection or 'a removed connection'}"
        if trigger.kind == "webhook":
            reply = f", with a reply within {trigger.reply_seconds:g} s" if trigger.reply_seconds else ""
            return signatures.SCHEMES[trigger.auth].label + reply
        return trigger.cron

    def status(self, trigger: Trigger) -> str:
        status, _ = access.status(trigger)
        return badge(status)

    @admin.display(description="Status")
    def status_with_reason(self, trigger: Trigger) -> str:
        status, reason = access.status(trigger)
        return format_html("{} {}", badge(status), reason or "")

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
    list_display = ["created_at", "flow", "trigger", "outcome", "execution_status", "message"]
    list_select_related = ["flow", "trigger"]
    list_filter = ["outcome"]
    ordering = ["-created_at"]
    fields = ["created_at", "flow", "trigger", "tick", "outcome", "message", "execution"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Firing]:
        return super().get_queryset(request).annotate(status=F("execution__status"))

    @admin.display(description="Execution")
    def execution_status(self, firing: Any) -> str:
        return badge(firing.status) if firing.status and firing.outcome == FiringOutcome.STARTED else ""
