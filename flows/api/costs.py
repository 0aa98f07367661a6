from uuid import UUID

from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from flows.services import access, costs
from flows.services.schemas import FlowCost
from qadra.core.schemas import RequestModel
from qadra.web.api.views import BaseView, parameters_of, reply


class CostParams(RequestModel):
    days: int = Field(costs.DEFAULT_DAYS, ge=1, le=costs.MAX_DAYS, description="How far to look back.")


class CostView(BaseView):
    @extend_schema(parameters=parameters_of(CostParams), responses=FlowCost)
    def get(self, request: Request, id: UUID) -> Response:
        """Tokens and money, in all and by node, of the flow's executions that you may see."""
        return reply(costs.for_flow(self.actor, access.flow(self.actor, id), days=self.query(CostParams).days))
