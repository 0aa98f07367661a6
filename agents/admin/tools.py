"""The tool policy, its allowlists and its traces, in the admin."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.models.tools import AllowedTarget, ToolCall, ToolRule
from agents.tools import allowlists, direct, registry, rules
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.errors import Invalid, QadraError
from qadra.core.jsonvalues import clean_text
from qadra.web import pages
from qadra.web.admin.tenants import SuperuserAdmin
from qadra.web.admin_site.base import TenantScopedAdmin
from qadra.web.admin_site.fields import RolesField
from qadra.web.stale_forms import VersionedForm
from qadra.web.submissions import once


class RuleForm(VersionedForm, forms.Form):
    enabled = forms.BooleanField(required=False)
    risky = forms.BooleanField(
        label="Needs approval", required=False, help_text="Each call waits for a second person to approve it."
    )
    agents = forms.MultipleChoiceField(
        choices=[(name, name) for name in registry.BUILT_IN_AGENTS],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="An agent of your own lists its tools on its own page.",
    )
    roles = RolesField(help_text="Who may use it, with commas between. Empty: everyone in the tenant.")
    assistant_files_and_stops = forms.BooleanField(
        label="The assistant files requests without waiting",
        required=False,
        help_text="Turn this off, and the assistant waits for each approval of this tool, and then makes the call.",
    )


@admin.register(ToolRule)
class PolicyAdmin(TenantScopedAdmin):
    """The policy page. It lists tools and not rows, since a tool has a row only once its defaults are changed."""

    has_history = True

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.holds(request, ADMIN):
            raise PermissionDenied
        context = {**self.admin_site.each_context(request), "opts": self.opts, "title": "Tool policy"}
        if (name := request.GET.get("tool")) is None:
            return render(request, "admin/agents/tools.html", {**context, "tools": direct.tools(self.actor(request))})
        try:
            return once(self._tool_page)(request, name, context)
        except QadraError as error:
            return pages.error_page(request, error)

    def _tool_page(self, request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
        actor = self.actor(request)
        stored = self.get_queryset(request).filter(tool=clean_text(name))
        rule = (stored.select_for_update() if request.method == "POST" else stored).first()
        effective = rules.named(actor.tenant, name)
        initial = {**vars(effective.tool), "enabled": effective.enabled, "roles": list(effective.tool.roles)}
        form = RuleForm(request.POST or None, initial={**initial, "assistant_files_and_stops": True})
        if not effective.assistant_files_and_stops:  # only a rule from before agents could wait has it
            del form.fields["assistant_files_and_stops"]
        if rules.is_always_risky(registry.tools(actor.tenant)[name]):
            form.fields["risky"].disabled = True
        if form.is_valid():
            rules.set_rule(actor, name, **form.cleaned_data)
            self.message_user(request, f"The policy of {name} was saved.")
            return redirect(request.path)
        context |= {"title": name, "tool": effective.tool, "rule": rule, "form": form}
        return render(request, "admin/agents/tool.html", context)


class TargetForm(forms.ModelForm):
    tool = forms.ChoiceField(choices=lambda: [(name, name) for name in allowlists.tools_with_allowlist()])


@admin.register(AllowedTarget)
class TargetAdmin(SuperuserAdmin):
    has_history = True
    form = TargetForm
    fields = ["tenant", "tool", "name", "value", "connection"]
    list_display = ["name", "tool", "tenant", "value", "connection"]
    list_filter = ["tenant", "tool"]
    list_select_related = ["tenant", "connection"]
    ordering = ["tool", "name"]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_foreignkey(db_field, request, **kwargs)
        if db_field.name == "connection":
            field.label_from_instance = lambda row: f"{row.name} ({row.kind}, in {row.tenant})"
        return field

    def save(self, request: HttpRequest, data: dict[str, Any], existing: AllowedTarget | None) -> AllowedTarget:
        actor, connection = Actor.system(data["tenant"]), data["connection"]
        if connection and connection.tenant != actor.tenant:
            raise Invalid(f'the connection "{connection}" belongs to another tenant')
        if existing and (existing.tenant, existing.tool, existing.name) != (actor.tenant, data["tool"], data["name"]):
            existing.delete()
        return allowlists.allow(actor, data["tool"], data["name"], data["value"], connection and connection.name)


@admin.register(ToolCall)
class CallAdmin(TenantScopedAdmin):
    view_roles = (OPERATOR,)
    list_display = ["created_at", "tool", "target", "outcome", "code", "called_by", "agent", "duration_ms"]
    list_filter = ["outcome", "created_at"]
    search_fields = ["tool", "called_by", "=request_id", "=correlation_id"]
    search_help_text = "A tool, who called it, or a whole request id or correlation id."
    exclude = ["tenant"]
    ordering = ["-created_at"]
