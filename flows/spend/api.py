from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from flows.spend import budgets, reports
from flows.spend.schemas import BudgetRequest, BudgetResponse, PeriodParams, SpendReport
from qadra.web.api.views import BaseView, page_of, parameters_of, reply, whole_list


class SpendView(BaseView):
    @extend_schema(parameters=parameters_of(PeriodParams), responses=SpendReport)
    def get(self, request: Request) -> Response:
        """What models have cost, by day, flow, model and member. Operators see every member's, and others their own."""
        return reply(reports.for_period(self.actor, self.query(PeriodParams)))


class BudgetListView(BaseView):
    @extend_schema(operation_id="budgets_list", responses=page_of(BudgetResponse))
    def get(self, request: Request) -> Response:
        """The monthly budgets, with what has been spent of each."""
        return whole_list(map(BudgetResponse.of, budgets.listed(self.actor)))

    @extend_schema(request=BudgetRequest, responses=BudgetResponse)
    def post(self, request: Request) -> Response:
        """Set the budget of the tenant or of a flow, in place of any that it has."""
        return reply(BudgetResponse.of(budgets.save(self.actor, self.body(BudgetRequest))))


class BudgetDetailView(BaseView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        budgets.remove(self.actor, budgets.with_id(self.actor, id))
        return Response(status=204)
