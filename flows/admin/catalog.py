from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from flows.models import Flow
from flows.services import access, catalog, versions
from qadra.core.actors import ADMIN, APPROVER, OPERATOR
from qadra.core.models import AuditEntry
from qadra.core.schemas import parse
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import VERBATIM, RolesField

STARTERS = {"everyone": "Everyone", "roles": "Those with one of the roles below", "flows": "Only other flows"}
TOLD = {"creator": "Whoever created it", "owners": "The owners below", "nobody": "Nobody"}


class FlowForm(forms.ModelForm):
    starters = forms.ChoiceField(label="Who may start it", choices=STARTERS, widget=forms.RadioSelect)
    roles = RolesField(help_text="With commas between.")
    title = forms.CharField(
        label="Title of its executions",
        required=False,
        widget=forms.TextInput(VERBATIM),
        help_text="A template that reads the input, such as “Order {{ order }}”.",
    )
    told = forms.ChoiceField(label="Who is told when it fails", choices=TOLD, widget=forms.RadioSelect, required=False)
    owner_names = forms.CharField(
        label="Owners", required=False, widget=forms.TextInput(VERBATIM), help_text="User names, with commas between."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        roles = self.instance.run_roles
        self.initial.update(starters="everyone" if roles is None else "roles" if roles else "flows", roles=roles)
        owners = self.instance.owners
        told = "creator" if owners is None else "owners" if owners else "nobody"
        self.initial.update(told=told, owner_names=", ".join(owners or ()))

    def clean_owner_names(self) -> list[str]:
        return list(self.cleaned_data["owner_names"].replace(",", " ").split())

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["roles"]) != (self.cleaned_data["starters"] == "roles"):
            self.add_error("roles", f"Name roles if, and only if, you choose “{STARTERS['roles']}”.")
        if not self.errors and bool(self.cleaned_data["owner_names"]) != (self.cleaned_data["told"] == "owners"):
            self.add_error("owner_names", f"Name owners if, and only if, you choose “{TOLD['owners']}”.")


@admin.register(Flow)
class FlowAdmin(ServiceAdmin):
    """Edits a flow's settings. The graph is edited on the canvas, which merges edits."""

    has_history = True
    view_roles = (APPROVER,)
    change_roles = (OPERATOR,)
    form = FlowForm
    never = ("add",)
    list_display = ["name", "is_active", "version", "node_count", "updated_at", "links"]
    list_filter = ["is_active", "requires_approval"]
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
        may_change = self.has_change_permission(request)
        people = ["starters", "roles", "told", "owner_names"] if may_change else ["run_roles", "owners"]
        return [*self.readonly_fields, "is_active", "is_tool", "title", *people, "requires_approval"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.readonly_fields, *([] if self.holds(request, ADMIN) else ["requires_approval"])]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        is_for_admins = obj is not None and obj.requires_approval
        return self.holds(request, ADMIN) if is_for_admins else super().has_delete_permission(request, obj)

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Flow) -> Flow:
        run_roles = None if data["starters"] == "everyone" else data["roles"]
        plain = data.keys() & {"is_active", "is_tool", "title", "requires_approval"}
        changes = {name: data[name] for name in plain} | {"run_roles": run_roles}
        if data["told"]:
            changes["owners"] = None if data["told"] == "creator" else data["owner_names"]
        return catalog.update(self.actor(request), existing, parse(catalog.FlowChanges, changes))

    def describe_changes(self, row: Flow, entry: AuditEntry) -> str:
        """Add what a new version did to the graph, of which the audit log has only the version's number."""
        old, new = entry.changes.get("version", (None, None))
        if old and (graph := versions.describe_change(row, old, new)):
            return format_html("{}<div>graph: <code>{}</code></div>", super().describe_changes(row, entry), graph)
        return super().describe_changes(row, entry)

    def delete_model(self, request: HttpRequest, obj: Flow) -> None:
        catalog.delete(self.actor(request), obj)
