"""Where approvers work: the queue, and each request with what exactly would happen."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.views.main import SEARCH_VAR
from django.core.exceptions import PermissionDenied
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from approvals import access, cards, outcomes, presenters, search
from approvals.models import ActionOutcome, Approval, ApprovalStatus, has_status, has_unknown_outcome
from approvals.problems import Circumstances
from flows.models import Execution
from qadra.core.actors import APPROVER, OPERATOR
from qadra.core.errors import QadraError, first_few
from qadra.core.schemas import RequestModel, parse
from qadra.web import pages
from qadra.web.admin_site.base import TenantScopedAdmin
from qadra.web.admin_site.fields import badge
from qadra.web.admin_site.filters import DefaultedListFilter


class ApprovalParams(RequestModel):
    id: UUID


class StatusListFilter(DefaultedListFilter):
    """A filter by status. The list opens as the queue of pending requests, but a search looks through them all."""

    title = parameter_name = "status"

    def __init__(self, request: HttpRequest, *args: Any) -> None:
        self.default = "all" if request.GET.get(SEARCH_VAR) else ApprovalStatus.PENDING
        super().__init__(request, *args)

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        statuses = dict(ApprovalStatus.choices) | {ApprovalStatus.CONSUMED.value: "Approved and used"}
        return [*statuses.items(), (ActionOutcome.UNKNOWN.value, "Outcome unknown"), ("all", "All")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Approval]) -> QuerySet[Approval]:
        if self.value() == ActionOutcome.UNKNOWN:
            return queryset.filter(has_unknown_outcome())
        if self.value() == ApprovalStatus.APPROVED:  # whatever has become of them since
            return queryset.filter(recorded_status__in=(ApprovalStatus.APPROVED, ApprovalStatus.CONSUMED))
        return queryset.filter(has_status(self.value())) if self.value() in ApprovalStatus.values else queryset


@admin.register(Approval)
class ApprovalAdmin(TenantScopedAdmin):
    """The admin of approvals. It never sorts by a column that can be withheld, nor matches what is."""

    view_roles = (APPROVER, OPERATOR)
    list_display = ["request", "flow", "status_badge", "requesters", "deciders", "role", "created_at"]
    list_filter = [StatusListFilter, "created_at"]
    search_fields = ["tool"]  # this only shows the box, as `get_search_results` does the search
    search_help_text = "A tool, a target, a flow, or who requested or decided."
    ordering = ["-created_at"]
    actions = None

    @admin.display()
    def request(self, row: Approval) -> str:
        return (row.tool or "A sign-off") if vars(row).get("is_withheld") else str(row)

    @admin.display(ordering="flow_name")
    def flow(self, row: Approval) -> str | None:
        return vars(row)["flow_name"]

    @admin.display(description="Requested by", ordering="requested_by")
    def requesters(self, row: Approval) -> str:
        return ", ".join(row.requesters)

    @admin.display(description="Decided by", ordering="decided_by")
    def deciders(self, row: Approval) -> str:
        return first_few([each.decided_by for each in row.decisions.all()], 5)

    @admin.display(description="Status")
    def status_badge(self, row: Approval) -> str:
        summary: outcomes.Outcome = vars(row)["summary"]
        return badge(summary.label, summary.tone)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Approval]:
        rows = access.approvals(self.actor(request)).defer("arguments", "details", "result")
        return rows.annotate(flow_name=F("execution__flow_name"))

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Approval], search_term: str) -> Any:
        return search.matching(self.actor(request), queryset, search_term), False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist, actor = super().get_changelist_instance(request), self.actor(request)
        rows = list(changelist.result_list)
        now = Circumstances(actor, rows, access.withheld(actor, rows))
        summaries = outcomes.describe_in(now)
        for row in rows:
            vars(row).update(is_withheld=row.id in now.hidden, summary=summaries[row.id])
        return changelist

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        actor = self.actor(request)
        try:
            row = access.approval(actor, parse(ApprovalParams, {"id": object_id}).id)
        except QadraError as error:
            return pages.error_page(request, error)
        card = next(cards.of(actor, [row.id]), None) or cards.ApprovalCard(presenters.approval(actor, row))
        context = {"opts": self.opts, "title": card.title, "subject": card, "is_own": access.is_own(actor, row)}
        context["holds_role"] = actor.holds(row.role)
        if row.execution_id:
            names = Execution.objects.values_list("flow_name", flat=True)
            context["flow_name"] = names.filter(pk=row.execution_id).first()
        return render(request, "approvals/admin.html", {**self.admin_site.each_context(request), **context})

    def history_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        """Show the approval's page, which has its history. Django's own view would put withheld text in the title."""
        return self.change_view(request, object_id)
