from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.http import HttpRequest

from agents import catalog
from agents.models.custom_agents import Agent
from agents.tools import rules
from knowledge import collections
from knowledge.selection import Selection
from qadra.core.actors import ADMIN
from qadra.web.admin_site.base import TenantScopedAdmin
from qadra.web.admin_site.fields import NamesField, RolesField

MAX_CHECKBOXES = 50
"""A longer list of tools gets a box to search it."""


@admin.register(Agent)
class AgentAdmin(TenantScopedAdmin):
    has_history = True
    change_roles = (ADMIN,)
    list_display = ["name", "description", "model", "tool_names"]
    fields = [
        "name",
        "description",
        "instructions",
        "model",
        "tools",
        "collections",
        "roles",
        "max_turns",
        "files_and_stops",
    ]
    search_fields = ["name", "description"]
    ordering = ["name"]

    class Media:
        css = {"all": ["agents/admin.css"]}

    @admin.display(description="Tools")
    def tool_names(self, agent: Agent) -> str:
        return ", ".join(agent.tools)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> forms.Field | None:
        if db_field.name == "roles":
            return RolesField(help_text=db_field.help_text)
        if db_field.name == "collections":
            return NamesField(help_text=db_field.help_text)
        if db_field.name == "tools":
            tools = [entry.tool for _, entry in sorted(rules.effective_tools(self.actor(request).tenant).items())]
            return forms.MultipleChoiceField(
                choices=[
                    (tool.name, f"{tool.name}{' (needs approval)' if tool.risky else ''}: {tool.description[:200]}")
                    for tool in tools
                ],
                required=False,
                widget=FilteredSelectMultiple("tools", is_stacked=True)
                if len(tools) > MAX_CHECKBOXES
                else forms.CheckboxSelectMultiple,
                help_text="The tool policy still applies to whoever asks. Its model must be able to call tools.",
            )
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        catalog.save(actor := self.actor(request), obj)
        if unknown := collections.unknown(actor, Selection(collection=obj.collections or None)):
            messages.warning(request, f"Its searches will fail for now: {unknown}")
