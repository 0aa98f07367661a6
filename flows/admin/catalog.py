from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from flows.models import Flow
from flows.services import access, catalog, versions
from qadra.core.actors import APPROVER, OPERATOR
from qadra.core.models import AuditEntry
from qadra.core.schemas import parse
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import RolesField

STARTERS = {"everyone": "Everyone", "roles": "Those with one of the roles below", "flows": "Only other flows"}


class FlowForm(forms.ModelForm):
    starters = forms.ChoiceField(label="Who may start it", choices=STARTERS, widget=forms.RadioSelect)
    roles = RolesField(help_text="With commas between.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        roles = self.instance.run_roles
        self.initial.update(starters="everyone" if roles is None else "roles" if roles else "flows", roles=roles)

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["roles"]) != (self.cleaned_data["starters"] == "roles"):
            self.add_error("roles", f"Name roles if, and only if, you choose “{STARTERS['roles']}”.")


@admin.register(Flow)
class FlowAdmin(ServiceAdmin):
    """Edits who may start a flow and whether it is active. The graph is edited on the canvas, which merges edits."""

    has_history = True
    view_roles = (APPROVER,)
    change_roles = (OPERATOR,)
    form = FlowForm
    never = ("add",)
    list_display = ["name", "is_active", "version", "node_count", "updated_at", "links"]
    list_filter = ["is_active"]
    search_fields = ["name", "description"]
    ordering = ["name"]
    readonly_fields = ["name", "description", "version", "created_by", "updated_at", "links"]

    @admin.display(description="Open")
    def links(self, flow: Flow) -> str:
        canvas, executions = reverse("flow-editor", args=[flow.pk]), reverse("admin:flows_execution_changelist")
        return format_html('<a href="{}">Canvas</a> · <a href="{}?flow={}">Executions</a>', canvas, executions, flow.pk)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Flow]:
        return access.flows(self.actor(request)).defer("flow_data", "problems").order_by("name")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        starters = ["starters", "roles"] if self.has_change_permission(request) else ["run_roles"]
        return [*self.readonly_fields, "is_active", "is_tool", *starters]

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Flow) -> Flow:
        run_roles = None if data["starters"] == "everyone" else data["roles"]
        changes = {"is_active": data["is_active"], "is_tool": data["is_tool"], "run_roles": run_roles}
        return catalog.update(self.actor(request), existing, parse(catalog.FlowChanges, changes))

    def describe_changes(self, row: Flow, entry: AuditEntry) -> str:
        """Add what a new version did to the graph, of which the audit log has only the version's number."""
        old, new = entry.changes.get("version", (None, None))
        if old and (graph := versions.describe_change(row, old, new)):
            return format_html("{}<div>graph: <code>{}</code></div>", super().describe_changes(row, entry), graph)
        return super().describe_changes(row, entry)

    def delete_model(self, request: HttpRequest, obj: Flow) -> None:
        catalog.delete(self.actor(request), obj)
