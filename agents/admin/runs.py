from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from agents import access
from agents.models.runs import Run
from agents.runs import evals, presenters
from qadra.core.actors import OPERATOR
from qadra.llm.usage import Usage
from qadra.web.admin_site.base import TenantScopedAdmin


@admin.register(Run)
class RunAdmin(TenantScopedAdmin):
    """The model's own fields would show what is withheld, so a run's page renders only its `RunResponse`."""

    view_roles = (OPERATOR,)
    list_display = ["__str__", "status", "triggered_by", "created_at", "took", "tokens", "parent"]
    list_filter = ["status", "agent"]
    list_select_related = ["parent"]
    search_fields = ["request_id__exact", "correlation_id__exact", "triggered_by__exact"]
    search_help_text = "By request id, correlation id or member."
    ordering = ["-created_at"]
    fields = ["agent"]
    change_form_template = "agents/admin_run.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return access.runs(self.actor(request)).defer("outcome", "trace", "parent__outcome", "parent__trace")

    @admin.display()
    def took(self, run: Run) -> str | None:
        return None if run.duration_ms is None else f"{run.duration_ms / 1000:.1f} s"

    @admin.display()
    def tokens(self, run: Run) -> int:
        return Usage.from_json(run.usage).total_tokens

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        actor = self.actor(request)
        run = presenters.run(actor, access.run(actor, context["original"].pk))
        return super().render_change_form(request, context | {"run": run, "eval": evals.evaluate(run)}, *args, **kwargs)
