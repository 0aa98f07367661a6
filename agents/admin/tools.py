"""The tool policy, its allowlists and its traces, in the admin."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import capfirst

from agents.models.tools import AllowedTarget, ToolCall, ToolRule
from agents.tools import allowlists, conditions, direct, registry, rules
from approvals.signers import DEFAULT, MAX_APPROVALS
from qadra.core.actors import ADMIN, OPERATOR, Actor, check_roles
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
        label="Needs approval", required=False, help_text="A call waits for a second person to approve it."
    )
    approval_when = forms.CharField(
        label="Only when",
        required=False,
        widget=forms.Textarea({"rows": 2, "class": "vLargeTextField", "spellcheck": "false"}),
        help_text="Empty: always. Or an expression of arguments, target, agent and untrusted, such as "
        "“arguments.body.amount > 500 or untrusted”. If it fails, the call needs approval.",
    )
    approver_role = forms.CharField(
        label="Approved by the role",
        required=False,
        help_text="Who must approve a call. Empty: approver. If you change it, requests that are still open or unused "
        "must be made again.",
    )
    approvals = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_APPROVALS,
        help_text="How many different people must approve. If you raise it, requests that are still open or unused "
        "must be made again.",
    )
    read_only = forms.BooleanField(
        label="It only reads",
        required=False,
        help_text="Tick this only if the tool changes nothing. A call that a crash interrupts is then made again.",
    )
    trusted_source = forms.BooleanField(
        label="Trust what it gives",
        required=False,
        help_text="Its results do not make an execution untrusted. Tick this only if no outsider can write them.",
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

    def clean_approver_role(self) -> str:
        try:
            return check_roles([self.cleaned_data["approver_role"] or DEFAULT.role])[0]
        except Invalid as error:
            raise forms.ValidationError(str(capfirst(error.message))) from None

    def clean_approvals(self) -> int:
        return self.cleaned_data["approvals"] or DEFAULT.approvals

    def clean_approval_when(self) -> str:
        expression = self.cleaned_data["approval_when"]
        if expression in (conditions.ALWAYS, conditions.NEVER):
            raise forms.ValidationError("Leave this empty, and tick or clear “Needs approval”.")
        if expression and not self.cleaned_data["risky"]:
            raise forms.ValidationError("Tick “Needs approval”, or leave this empty.")
        try:
            if expression:
                conditions.check(expression)
        except Invalid as error:
            raise forms.ValidationError(str(capfirst(error.message))) from None
        return expression


@admin.register(ToolRule)
class PolicyAdmin(TenantScopedAdmin):
    """The policy page. It lists tools and not rows, since a tool has a row only once its defaults are changed."""

    has_history = True

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not self.holds(request, ADMIN):
            raise PermissionDenied
        context = {**self.admin_site.each_context(request), "opts": self.opts, "title": "Tool policy"}
        if (name := request.GET.get("tool")) is None:
            return render(request, "admin/agents/tools.html", context | self._listing(request))
        try:
            return once(self._tool_page)(request, name, context)
        except QadraError as error:
            return pages.error_page(request, error)

    def _listing(self, request: HttpRequest) -> dict[str, Any]:
        actor, search = self.actor(request), clean_text(request.GET.get("q", ""))[:200]
        paginator = Paginator(direct.matching(actor, search=search), self.list_per_page)
        page = paginator.get_page(request.GET.get("p"))
        tools = [direct.response(actor, effective) for effective in page]
        return {"tools": tools, "search": search, "page": page, "numbers": paginator.get_elided_page_range(page.number)}

    def _tool_page(self, request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
        actor = self.actor(request)
        stored = self.get_queryset(request).filter(tool=clean_text(name))
        rule = (stored.select_for_update() if request.method == "POST" else stored).first()
        tool = rules.defined(actor.tenant, name)
        form = RuleForm(request.POST or None, initial=rules.settings_of(tool, rule))
        if not form.initial["assistant_files_and_stops"]:  # only a rule from before agents could wait has it
            del form.fields["assistant_files_and_stops"]
        if rules.is_always_risky(tool):
            form.fields["risky"].disabled = True
            del form.fields["approval_when"]
        if not (tool.risky and tool.may_be_trusted):
            del form.fields["read_only"]
        if tool.trusted_source:
            del form.fields["trusted_source"]
        if form.is_valid():
            rules.set_rule(actor, name, **form.cleaned_data)
            self.message_user(request, f"The policy of {name} was saved.")
            return redirect(f"{request.path}?{urlencode({'q': request.GET.get('q', '')})}".removesuffix("?q="))
        context |= {"title": name, "tool": tool, "rule": rule, "form": form}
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
