"""The routes about an execution's children: which failed, and what a retry of those or a cancel would bring about."""

from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from flows.services import access, batches, cancelling, replay
from qadra.core.schemas import RequestModel, ResponseModel
from qadra.web.api.pagination import NewestFirst
from qadra.web.api.views import BaseView, page_of, parameters_of, reply


class FailedItemParams(RequestModel):
    cursor: int = Field(0, ge=0, lt=2**31, description="How many to skip. `next` has it for the next page.")
    limit: int = Field(NewestFirst.page_size, ge=1, description=f"No more than {NewestFirst.max_page_size} are given.")


class FailedItemListView(BaseView):
    @extend_schema(parameters=parameters_of(FailedItemParams), responses=page_of(batches.FailedItem))
    def get(self, request: Request, id: UUID) -> Response:
        """The items that failed in Maps which went on past them, here and in child executions."""
        params, execution = self.query(FailedItemParams), access.execution(self.actor, id)
        limit = min(params.limit, NewestFirst.max_page_size)
        found = batches.list_failed(self.actor, execution, offset=params.cursor, limit=limit + 1)
        link = replace_query_param(request.build_absolute_uri(), "cursor", str(params.cursor + limit))
        return Response(
            {"results": [each.as_json() for each in found[:limit]], "next": link if found[limit:] else None}
        )


class RetryPreview(ResponseModel):
    runs_again: list[str] = Field(description="Its nodes that came after a Map with failed items, and so run again.")


class RetryPreviewView(BaseView):
    @extend_schema(responses=RetryPreview)
    def get(self, request: Request, id: UUID) -> Response:
        """What a retry of the failed items would run a second time. It is refused as that retry would be."""
        return reply(RetryPreview(runs_again=replay.runs_again(self.actor, access.execution(self.actor, id))))


class CancelPreview(ResponseModel):
    warning: str | None = Field(description="What would become of its parent. Null if no parent waits for it.")


class CancelPreviewView(BaseView):
    @extend_schema(responses=CancelPreview)
    def get(self, request: Request, id: UUID) -> Response:
        """What cancelling this execution would do to its ancestors."""
        return reply(CancelPreview(warning=cancelling.warning(self.actor, access.execution(self.actor, id))))


urlpatterns = [
    path("flows/executions/<uuid:id>/failed-items", FailedItemListView.as_view()),
    path("flows/executions/<uuid:id>/failed-items/retry-preview", RetryPreviewView.as_view()),
    path("flows/executions/<uuid:id>/cancel-preview", CancelPreviewView.as_view()),
]
