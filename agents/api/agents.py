from functools import partial
from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from agents import access, asking, catalog
from agents.models.runs import RunStatus
from agents.runs import evals, presenters
from agents.runs.schemas import Evaluation, RunResponse
from qadra.core.parts import size_of
from qadra.core.schemas import ResponseModel
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply, whole_list


class AgentResponse(ResponseModel):
    name: str
    description: str
    is_built_in: bool
    takes_connection: bool


class AgentListView(BaseView):
    @extend_schema(responses=page_of(AgentResponse))
    def get(self, request: Request) -> Response:
        """The agents that you may ask."""
        return whole_list(AgentResponse.model_validate(definition) for definition in catalog.agents(self.actor))


class AskView(BaseView):
    @extend_schema(request=asking.AskRequest, responses=RunResponse)
    def post(self, request: Request, name: str) -> Response:
        """Ask an agent, and wait until its run ends or pauses. One that failed is a 200 too: read its `status`."""
        catalog.for_asking(self.actor, name)
        return reply(asking.ask(self.actor, name, self.body(asking.AskRequest)))


class RunFilter(PageParams):
    agent: str | None = None
    status: RunStatus | None = None
    parent: UUID | None = Field(None, description="The children of this run.")
    execution_id: UUID | None = None
    correlation_id: str | None = None


class RunListView(BaseView):
    @extend_schema(operation_id="runs_list", parameters=parameters_of(RunFilter), responses=page_of(RunResponse))
    def get(self, request: Request) -> HttpResponseBase:
        """Your runs. An operator's are all the tenant's."""
        filters = self.query(RunFilter).model_dump(exclude=set(PageParams.model_fields), exclude_none=True)
        rows = access.runs(self.actor).filter(**filters)
        return self.long_listing(rows, partial(presenters.runs, self.actor), size=size_of("outcome", "trace"))


class RunDetailView(BaseView):
    @extend_schema(responses=RunResponse)
    def get(self, request: Request, id: UUID) -> Response:
        return reply(presenters.run(self.actor, access.run(self.actor, id)))


class RunEvalView(BaseView):
    @extend_schema(responses=Evaluation)
    def get(self, request: Request, id: UUID) -> Response:
        """The critical steps that the run lacks, and the errors in its trace."""
        return reply(evals.evaluate(presenters.run(self.actor, access.run(self.actor, id))))


class CancelRunView(BaseView):
    @extend_schema(request=None, responses=RunResponse)
    def post(self, request: Request, id: UUID) -> Response:
        """Stop a run and its children. 409 if it has ended."""
        asking.cancel(self.actor, access.run(self.actor, id))
        return reply(presenters.run(self.actor, access.run(self.actor, id)))
