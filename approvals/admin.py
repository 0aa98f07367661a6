"""Where approvers work: the queue, and each request with what exactly would happen."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from approvals import access, presenters
from approvals.cards import ApprovalCard
from approvals.models import ActionOutcome, Approval, ApprovalStatus, has_status, has_unknown_outcome
from qadra.core.actors import APPROVER, OPERATOR
from qadra.core.errors import QadraError
from qadra.core.schemas import RequestModel, parse
from qadra.web import pages
from qadra.web.admin_site.base import TenantScopedAdmin
from qadra.web.admin_site.fields import badge
from qadra.web.admin_site.filters import DefaultedListFilter


class ApprovalParams(RequestModel):
    id: UUID


class StatusListFilter(DefaultedListFilter):
    """A filter by status that defaults to pending, so that the list opens as the queue."""

    title = parameter_name = "status"
    default = ApprovalStatus.PENDING

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [*ApprovalStatus.choices, (ActionOutcome.UNKNOWN.value, "Outcome unknown"), ("all", "All")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Approval]) -> QuerySet[Approval]:
        if self.value() == ActionOutcome.UNKNOWN:
            return queryset.filter(has_unknown_outcome())
        return queryset.filter(has_status(self.value())) if self.value() in ApprovalStatus.values else queryset


@admin.register(Approval)
class ApprovalAdmin(TenantScopedAdmin):
    """The admin of approvals. It never searches or sorts by a column that can be withheld."""

    view_roles = (APPROVER, OPERATOR)
    list_display = ["request", "status_badge", "requesters", "role", "created_at", "decided_by"]
    list_filter = [StatusListFilter, "created_at"]
    search_fields = ["tool", "requested_by", "decided_by"]
    search_help_text = "A tool, or who requested or decided."
    ordering = ["-created_at"]
    actions = None

    @admin.display()
    def request(self, row: Approval) -> str:
        return (row.tool or "A sign-off") if vars(row).get("is_withheld") else str(row)

    @admin.display(description="Requested by", ordering="requested_by")
    def requesters(self, row: Approval) -> str:
        return ", ".join(row.requesters)

    @admin.display(description="Status")
    def status_badge(self, row: Approval) -> str:
        if row.outcome in (ActionOutcome.FAILED, ActionOutcome.UNKNOWN):
            return badge(f"outcome {row.outcome}", "danger")
        return badge(row.status)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Approval]:
        return access.approvals(self.actor(request)).defer("arguments", "details", "result")

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        hidden = access.withheld(self.actor(request), list(changelist.result_list))
        for row in changelist.result_list:
            vars(row)["is_withheld"] = row.id in hidden
        return changelist

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        actor = self.actor(request)
        try:
            row = access.approval(actor, parse(ApprovalParams, {"id": object_id}).id)
        except QadraError as error:
            return pages.error_page(request, error)
        card = ApprovalCard(presenters.approval(actor, row))
        context = {"opts": self.opts, "title": card.title, "subject": card, "is_own": access.is_own(actor, row)}
        return render(request, "approvals/admin.html", {**self.admin_site.each_context(request), **context})

    def history_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        """Show the approval's page, which has its history. Django's own view would put withheld text in the title."""
        return self.change_view(request, object_id)
