from functools import partial
from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import access, presenters, requests
from approvals.models import ApprovalStatus, has_status
from approvals.presenters import ApprovalResponse
from approvals.requests import Decision, NewApproval
from qadra.core.parts import size_of
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply


class ApprovalFilter(PageParams):
    status: ApprovalStatus | None = None
    execution: UUID | None = None


class ApprovalListView(BaseView):
    @extend_schema(
        operation_id="approvals_list", parameters=parameters_of(ApprovalFilter), responses=page_of(ApprovalResponse)
    )
    def get(self, request: Request) -> HttpResponseBase:
        """An operator's are all the tenant's. Anyone else's are their own, and those put to a role of theirs."""
        filters, found = self.query(ApprovalFilter), access.approvals(self.actor)
        if filters.status:
            found = found.filter(has_status(filters.status))
        if filters.execution:
            found = found.filter(execution=filters.execution)
        size = size_of("arguments", "effect", "reason", "details", "result")
        return self.long_listing(found, partial(presenters.approvals, self.actor), size=size)

    @extend_schema(request=NewApproval, responses={201: ApprovalResponse})
    def post(self, request: Request) -> Response:
        """Ask for one call of a risky tool. Once it is approved, make the call with `POST /tools/:name/execute`."""
        return reply(presenters.approval(self.actor, requests.submit(self.actor, self.body(NewApproval))), 201)


class ApprovalDetailView(BaseView):
    @extend_schema(responses=ApprovalResponse)
    def get(self, request: Request, id: UUID) -> Response:
        return reply(presenters.approval(self.actor, access.approval(self.actor, id)))


class DecideView(BaseView):
    @extend_schema(request=Decision, responses=ApprovalResponse)
    def post(self, request: Request, id: UUID, approve: bool) -> Response:
        """Decide someone else's request, and resume the flow that waits for it. 409 if it is no longer pending."""
        decided = requests.decide(self.actor, id, approve=approve, comment=self.body(Decision).comment)
        return reply(presenters.approval(self.actor, decided))
