from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from flows.services import access
from flows.statistics import report
from flows.statistics.schemas import FlowStatistics, StatisticsParams
from qadra.web.api.views import BaseView, parameters_of, reply


class StatisticsView(BaseView):
    @extend_schema(parameters=parameters_of(StatisticsParams), responses=FlowStatistics)
    def get(self, request: Request, id: UUID) -> Response:
        """Outcomes and durations over time, and each node's figures, of the flow's executions that you may list."""
        return reply(report.for_flow(self.actor, access.flow(self.actor, id), self.query(StatisticsParams)))
