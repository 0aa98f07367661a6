from uuid import UUID

from drf_spectacular.utils import extend_schema
from pydantic import Field, StrictBool
from rest_framework.request import Request
from rest_framework.response import Response

from flows.services import bulk
from qadra.core.schemas import StrictRequestModel
from qadra.web.api.views import BaseView, page_of, whole_list


class BulkRequest(StrictRequestModel):
    ids: list[UUID] = Field(max_length=bulk.MAX_EXECUTIONS)


class BulkRetryRequest(BulkRequest):
    latest: StrictBool = Field(False, description="Use each flow, and the flows that it runs, as they are saved now.")


class BulkRetryView(BaseView):
    @extend_schema(
        operation_id="flows_executions_retry_many", request=BulkRetryRequest, responses=page_of(bulk.BulkResult)
    )
    def post(self, request: Request) -> Response:
        """Retry failed executions, and give a result for each. One that has ever been retried is refused."""
        body = self.body(BulkRetryRequest)
        return whole_list(bulk.retry(self.actor, body.ids, latest=body.latest))


class BulkCancelView(BaseView):
    @extend_schema(operation_id="flows_executions_cancel_many", request=BulkRequest, responses=page_of(bulk.BulkResult))
    def post(self, request: Request) -> Response:
        """Cancel executions with their children, and give a result for each."""
        return whole_list(bulk.cancel(self.actor, self.body(BulkRequest).ids))
