from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from qadra.core.models import AuditEntry
from qadra.web.admin_site.base import TenantScopedAdmin
from qadra.web.admin_site.history import describe_changes


@admin.register(AuditEntry)
class AuditAdmin(TenantScopedAdmin):
    spans_tenants = True
    list_filter = ["kind", "action", "created_at"]
    list_select_related = ["tenant"]
    search_fields = ["name", "who", "=object_id", "=request_id"]
    search_help_text = "What was changed, who changed it, or a whole id."
    ordering = ["-created_at"]
    fields = ["created_at", "who", "action", "kind", "name", "all_changes", "object_id", "request_id"]

    def get_list_display(self, request: HttpRequest) -> Any:
        return ["created_at", *["tenant"] * self.sees_every_tenant(request), "who", "action", "kind", "name", "summary"]

    @admin.display(description="Changes")
    def summary(self, entry: AuditEntry) -> str:
        """Return the changes for the list. A new record's values appear only on the entry's own page."""
        return "" if entry.action == AuditEntry.Action.ADDED else self.all_changes(entry)

    @admin.display(description="Changes")
    def all_changes(self, entry: AuditEntry) -> str:
        return describe_changes(entry)
