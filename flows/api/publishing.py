from functools import partial
from typing import Literal
from uuid import UUID

from django.http import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from flows.models import PublishRequest
from flows.services import access, drafts, publish_requests, publishing
from flows.services import draft_presenters as presenters
from flows.services.draft_presenters import (
    DraftResponse,
    PublishRequestResponse,
    PublishResponse,
    ReplacedDraftResponse,
)
from flows.services.drafts import DraftChanges
from flows.services.publish_requests import PublishDecision
from flows.services.publishing import PublishOptions, PublishPreview, RollbackOptions
from qadra.core.parts import size_of
from qadra.core.schemas import RequestModel
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply

PUBLISHED = {200: PublishResponse, 202: PublishResponse}


class DiscardParams(RequestModel):
    revision: int | None = Field(None, description="The revision that you saw. If it is not the latest: 409.")


class DraftView(BaseView):
    @extend_schema(responses=DraftResponse)
    def get(self, request: Request, id: UUID) -> Response:
        """The flow's draft or, if it has none, its published graph."""
        return reply(presenters.draft(self.actor, *drafts.current(self.actor, access.flow(self.actor, id))))

    @extend_schema(request=DraftChanges, responses=DraftResponse)
    def put(self, request: Request, id: UUID) -> Response:
        """Save the draft. Send `revision` to be told, by a 409, if someone else has changed it meanwhile."""
        flow = access.flow(self.actor, id)
        return reply(presenters.draft(self.actor, *drafts.save(self.actor, flow, self.body(DraftChanges))))

    @extend_schema(parameters=parameters_of(DiscardParams), responses={200: DraftResponse})
    def delete(self, request: Request, id: UUID) -> Response:
        """Discard the draft. It is kept among the replaced ones."""
        flow = drafts.discard(self.actor, access.flow(self.actor, id), revision=self.query(DiscardParams).revision)
        return reply(presenters.draft(self.actor, flow, None))


class ReplacedDraftListView(BaseView):
    @extend_schema(responses=page_of(ReplacedDraftResponse))
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """The latest drafts that were discarded, or overwritten by someone who had not seen them."""
        rows = drafts.replaced(self.actor, access.flow(self.actor, id))
        present = partial(map, ReplacedDraftResponse.model_validate)
        return self.long_listing(rows, present, size=size_of("flow_data"), is_paged=False)


class PreviewView(BaseView):
    @extend_schema(request=None, responses=PublishPreview)
    def post(self, request: Request, id: UUID) -> Response:
        """What publishing would change, with the draft's problems and the results of its tests. It changes nothing."""
        return reply(publishing.preview(self.actor, access.flow(self.actor, id)))


class BasePublishView(BaseView):
    def respond(self, result: publishing.Result) -> Response:
        return reply(presenters.result(self.actor, result), 202 if result.request else 200)


class PublishView(BasePublishView):
    @extend_schema(request=PublishOptions, responses=PUBLISHED)
    def post(self, request: Request, id: UUID) -> Response:
        """Publish the draft, unless it has errors or fails a test. If the flow requires approval, ask for it: 202."""
        return self.respond(publishing.publish(self.actor, access.flow(self.actor, id), self.body(PublishOptions)))

    @extend_schema(responses={200: DraftResponse})
    def delete(self, request: Request, id: UUID) -> Response:
        """Withdraw the request to publish the draft."""
        publish_requests.withdraw(self.actor, flow := access.flow(self.actor, id))
        return reply(presenters.draft(self.actor, *drafts.current(self.actor, flow)))


class RollbackView(BasePublishView):
    @extend_schema(request=RollbackOptions, responses=PUBLISHED)
    def post(self, request: Request, id: UUID) -> Response:
        """Publish an earlier graph again, as a new version. If the flow requires approval, ask for it: 202."""
        return self.respond(publishing.roll_back(self.actor, access.flow(self.actor, id), self.body(RollbackOptions)))


class PublishRequestFilter(PageParams):
    flow: UUID | None = None
    status: Literal["pending", "approved", "rejected", "withdrawn"] | None = None


class PublishRequestListView(BaseView):
    @extend_schema(
        operation_id="flows_publish_requests_list",
        parameters=parameters_of(PublishRequestFilter),
        responses=page_of(PublishRequestResponse),
    )
    def get(self, request: Request) -> HttpResponseBase:
        """Requests to publish a flow. Operators and approvers see them."""
        given = self.query(PublishRequestFilter).model_dump(include={"flow", "status"}, exclude_none=True)
        return self.long_listing(
            publish_requests.visible(self.actor).filter(**given),
            partial(presenters.requests, self.actor),
            size=size_of("difference"),
            source=PublishRequest.objects.select_related("flow").defer("flow__flow_data", "flow__problems"),
        )


class PublishRequestView(BaseView):
    @extend_schema(responses=PublishRequestResponse)
    def get(self, request: Request, id: UUID) -> Response:
        return reply(presenters.request(self.actor, publish_requests.find(self.actor, id)))


class DecideView(BaseView):
    approve = False

    @extend_schema(request=PublishDecision, responses=PublishRequestResponse)
    def post(self, request: Request, id: UUID) -> Response:
        """Decide a request, as an approver who neither wrote the draft nor asked. Approving publishes the draft."""
        row = publish_requests.decide(self.actor, id, approve=self.approve, comment=self.body(PublishDecision).comment)
        return reply(presenters.request(self.actor, row))


urlpatterns = [
    path("flows/<uuid:id>/draft", DraftView.as_view()),
    path("flows/<uuid:id>/draft/replaced", ReplacedDraftListView.as_view()),
    path("flows/<uuid:id>/publish", PublishView.as_view()),
    path("flows/<uuid:id>/publish/preview", PreviewView.as_view()),
    path("flows/<uuid:id>/rollback", RollbackView.as_view()),
    path("flows/publish-requests", PublishRequestListView.as_view()),
    path("flows/publish-requests/<uuid:id>", PublishRequestView.as_view()),
    path("flows/publish-requests/<uuid:id>/approve", DecideView.as_view(approve=True)),
    path("flows/publish-requests/<uuid:id>/reject", DecideView.as_view()),
]
