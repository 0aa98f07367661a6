import json
from itertools import chain
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from pydantic import Field

from flows.models import Execution
from flows.services import access, batches, cancelling, executions, presenters
from flows.services.event_reader import EventReader
from flows.status import ENDED, ExecutionStatus
from qadra.core import jsonvalues
from qadra.core.actors import APPROVER, OPERATOR, Actor
from qadra.core.errors import Conflict, Invalid, QadraError
from qadra.core.schemas import RequestModel, parse
from qadra.web import pages
from qadra.web.admin_site.base import TenantScopedAdmin
from qadra.web.admin_site.fields import badge
from qadra.web.admin_site.filters import DefaultedListFilter
from qadra.web.admin_site.site import actor_of
from qadra.web.templatetags.frame import moment

EVENTS_PER_PAGE = 100
MAX_FAILED_ITEMS = 20
MAX_WARNINGS = 20
MAX_EVENT_LENGTH = 2_000
MAX_VALUE_LENGTH = 50_000

_CANCEL_FIELDS = ("action", "index", "select_across", "_selected_action", "cancel")


class EventPageParams(RequestModel):
    id: UUID
    after: int = Field(ge=0, lt=2**31)


class FlowListFilter(admin.SimpleListFilter):
    title = parameter_name = "flow"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return access.flows(actor_of(request)).order_by("name").values_list("pk", "name")

    def queryset(self, request: HttpRequest, queryset: QuerySet[Execution]) -> QuerySet[Execution]:
        try:
            return queryset.filter(flow=UUID(chosen)) if (chosen := self.value()) else queryset
        except ValueError as error:
            raise IncorrectLookupParameters(error) from None


class KindListFilter(DefaultedListFilter):
    """A filter that leaves out agents' runs, unless they are asked for."""

    title = parameter_name = "kind"
    default = "flows"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("flows", "Flows"), ("agents", "Agents' runs")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Execution]) -> QuerySet[Execution]:
        return queryset.filter(is_agent_run=self.value() == "agents")


@admin.register(Execution)
class ExecutionAdmin(TenantScopedAdmin):
    """The list page reads no column that can be withheld. The detail page uses `presenters`, which withholds them."""

    view_roles = (OPERATOR, APPROVER)
    list_display = ["execution", "status_badge", "triggered_by", "started", "canvas"]
    list_filter = ["status", FlowListFilter, "created_at", KindListFilter]
    search_fields = ["flow_name", "triggered_by", "=request_id", "=correlation_id"]
    search_help_text = "A flow's name, who started it, or a whole request id or correlation id."
    ordering = ["-created_at"]
    actions = ["answer", "cancel"]

    @admin.display(ordering="flow_name")
    def execution(self, row: Execution) -> str:
        return str(row)

    @admin.display(description="Status", ordering="status")
    def status_badge(self, row: Execution) -> str:
        return _outcome(row)

    @admin.display(description="Started", ordering="created_at")
    def started(self, row: Execution) -> str:
        return moment(row.created_at)

    @admin.display(description="Open")
    def canvas(self, row: Execution) -> str:
        return format_html('<a href="{}">Canvas</a>', reverse("execution", args=[row.pk]))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Execution]:
        return access.executions(self.actor(request)).defer(*presenters.LARGE_COLUMNS, "error")

    @admin.action(description="Answer the selected execution")
    def answer(self, request: HttpRequest, selected: QuerySet[Execution]) -> HttpResponse:
        rows = list(selected[:2])
        if len(rows) != 1:
            raise Invalid("select one execution to answer")
        [summary] = presenters.summaries(self.actor(request), rows)
        answerable = [question for question in summary.waiting if question.can_answer]
        if not answerable:
            raise Conflict(f"nothing in {rows[0]} waits for your answer")
        if len(answerable) > 1:
            return redirect("admin:flows_execution_change", summary.id)
        back = urlencode({"next": request.get_full_path()})
        return redirect(f"{reverse('inbox-question', args=[answerable[0].wait_id])}?{back}")

    @admin.action(description="Cancel the selected executions")
    def cancel(self, request: HttpRequest, selected: QuerySet[Execution]) -> HttpResponse | None:
        rows = sorted(selected, key=lambda row: len(row.lineage))  # a parent first, so that it does not fail instead
        if "confirmed" not in request.POST and (page := self._confirmation(request, rows)):
            return page
        cancelled = ended = 0
        for row in rows:
            try:
                executions.cancel(self.actor(request), row)
                cancelled += 1
            except Conflict:
                ended += 1
        if cancelled:
            self.message_user(request, f"Cancelled {cancelled} execution{'' if cancelled == 1 else 's'}.")
        if ended:
            self.message_user(request, f"{ended} had ended already.", messages.WARNING)
        return None

    def _confirmation(self, request: HttpRequest, rows: list[Execution]) -> HttpResponse | None:
        """Return a page that says what becomes of the parents that are not cancelled too, if there are any."""
        ids = {row.pk for row in rows}
        children = [row for row in rows if row.parent_id and not row.completed_at and ids.isdisjoint(row.ancestor_ids)]
        if not children:
            return None
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "title": f"Cancel {len(rows)} execution{'' if len(rows) == 1 else 's'}?",
            "warnings": [(row, cancelling.warning(self.actor(request), row)) for row in children[:MAX_WARNINGS]],
            "more": len(children[MAX_WARNINGS:]),
            "sent": [(name, value) for name in _CANCEL_FIELDS for value in request.POST.getlist(name)],
        }
        return render(request, "admin/flows/cancel.html", context)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        actor = self.actor(request)
        try:
            params = parse(EventPageParams, {"id": object_id, "after": request.GET.get("after", 0)})
            row = access.execution(actor, params.id)
            if "cancel" in request.POST:
                return self.cancel(request, Execution.objects.filter(pk=row.pk)) or redirect(request.path)
            detail = _detail_context(actor, row, params.after)
        except QadraError as error:
            return pages.error_page(request, error)
        context = {**self.admin_site.each_context(request), "opts": self.opts, **detail}
        return render(request, "admin/flows/execution.html", context)


def _detail_context(actor: Actor, row: Execution, after: int) -> dict[str, Any]:
    [detail] = presenters.executions(actor, [row])
    events = chain.from_iterable(EventReader(actor, row, after=after).parts(through=after + EVENTS_PER_PAGE))
    last = max(detail.seq - 1, 0) // EVENTS_PER_PAGE * EVENTS_PER_PAGE
    earlier, later = max(after - EVENTS_PER_PAGE, 0), min(after + EVENTS_PER_PAGE, last)
    links = {"First": 0, "Earlier": earlier, "Later": later, "Last": last}
    values = {} if detail.withheld else {"Input": detail.input, "State": detail.state, "Output": detail.output}
    return {
        "title": str(row),
        "execution": detail,
        "outcome": _outcome(row),
        "failed_items": batches.list_failed(actor, row, limit=MAX_FAILED_ITEMS),
        "may_cancel": detail.status not in ENDED and access.may_manage(actor, row),
        "values": {
            name: _truncate(json.dumps(value, ensure_ascii=False, indent=2), MAX_VALUE_LENGTH)
            for name, value in values.items()
            if value is not None
        },
        "events": [_event_row(event) for event in events],
        "steps": {name: start for name, start in links.items() if start != after},
    }


def _outcome(row: Execution) -> str:
    """Return the badges of an execution's status and its failed items. One that completed past those is not green."""
    if not row.failed_items:
        return badge(row.status)
    status = badge(row.status, "warning" if row.status == ExecutionStatus.COMPLETED else None)
    return format_html("{} {}", status, badge(batches.count_in_words(row.failed_items), "danger"))


def _event_row(event: dict[str, Any]) -> dict[str, Any]:
    data = _truncate(jsonvalues.dumps(event["data"], spaced=True), MAX_EVENT_LENGTH)
    return event | {"at": event["at"][:23].replace("T", " "), "data": data}


def _truncate(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[:size]}… ({len(text) - size:,} more characters, which the API gives)"
