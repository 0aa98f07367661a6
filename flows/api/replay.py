from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import Field, StrictBool, StrictInt
from rest_framework.request import Request
from rest_framework.response import Response

from flows.api import batches
from flows.api.executions import BaseExecutionView, WaitParams
from flows.engine.journal import MAX_SEQ
from flows.services import access, replay
from flows.services.schemas import ExecutionDetail
from qadra.core.schemas import StrictRequestModel
from qadra.web.api.views import parameters_of


class ReplayRequest(StrictRequestModel):
    latest: StrictBool = Field(False, description="Use the flow, and the flows that it runs, as they are saved now.")


class RetryRequest(ReplayRequest):
    failed_items: StrictBool = Field(
        False, description="Retry the items that Maps went on past, and what follows them."
    )


class ForkRequest(ReplayRequest):
    seq: StrictInt = Field(ge=1, lt=MAX_SEQ, description="It goes on from just after this event.")
    state: dict[str, Any] | None = Field(None, description="Keys of state to set. The rest stay as they were then.")
    unset: list[str] = Field([], description="Keys of state to remove.")


class RetryView(BaseExecutionView):
    @extend_schema(request=RetryRequest, parameters=parameters_of(WaitParams), responses={201: ExecutionDetail})
    def post(self, request: Request, id: UUID) -> Response:
        """Make an execution that takes over a failed one's finished steps, and goes on from the failed node.

        With `failed_items` it goes on from each failed item instead, and the execution may have completed.
        """
        origin, body = access.execution(self.actor, id), self.body(RetryRequest)
        retry = replay.retry_failed_items if body.failed_items else replay.retry
        execution = retry(self.actor, origin, latest=body.latest)
        return self.respond(execution.id, 201)


class ForkView(BaseExecutionView):
    @extend_schema(request=ForkRequest, parameters=parameters_of(WaitParams), responses={201: ExecutionDetail})
    def post(self, request: Request, id: UUID) -> Response:
        """Make an execution that goes on from any event of this one, with edited state."""
        execution = replay.fork(self.actor, access.execution(self.actor, id), **dict(self.body(ForkRequest)))
        return self.respond(execution.id, 201)


urlpatterns = [
    path("flows/executions/<uuid:id>/retry", RetryView.as_view()),
    path("flows/executions/<uuid:id>/fork", ForkView.as_view()),
    *batches.urlpatterns,
]
