from functools import partial
from typing import Any, Literal
from uuid import UUID

from django.db.models import Q
from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from pydantic import Field, model_validator
from rest_framework.request import Request
from rest_framework.response import Response

from flows.graph.structure import Problem
from flows.models import Flow, FlowVersion
from flows.nodes import registry
from flows.services import access, catalog, checking, presenters
from flows.services.catalog import FlowChanges, NewFlow
from flows.services.schemas import FlowListItem, FlowResponse, FlowVersionResponse
from qadra.core import dependents
from qadra.core.actors import OPERATOR
from qadra.core.parts import size_of
from qadra.core.schemas import RequestModel, ResponseModel
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply, whole_list


class FlowFilter(PageParams):
    detail: Literal["full", "brief"] = Field("full", description="`brief` leaves out `flow_data`.")
    search: str = Field("", max_length=200, description="Part of the name or the description.")


class FlowListView(BaseView):
    @extend_schema(operation_id="flows_list", parameters=parameters_of(FlowFilter), responses=page_of(FlowListItem))
    def get(self, request: Request) -> HttpResponseBase:
        """The tenant's flows."""
        params = self.query(FlowFilter)
        search = params.search
        rows = access.flows(self.actor).filter(Q(name__icontains=search) | Q(description__icontains=search))
        if params.detail == "brief":
            return self.listing(presenters.flows(self.actor, self.page(rows.defer("flow_data")), brief=True))
        present, source = partial(presenters.flows, self.actor), Flow.objects.select_related("created_by")
        return self.long_listing(rows, present, size=size_of("flow_data", "problems"), source=source)

    @extend_schema(request=NewFlow, responses={201: FlowResponse})
    def post(self, request: Request) -> Response:
        """Save a new flow. One with errors is saved too, but cannot run."""
        return reply(FlowResponse.model_validate(catalog.create(self.actor, self.body(NewFlow))), 201)


class FlowDetailView(BaseView):
    @extend_schema(responses=FlowResponse)
    def get(self, request: Request, id: UUID) -> Response:
        return reply(FlowResponse.model_validate(access.flow(self.actor, id)))

    @extend_schema(request=FlowChanges, responses=FlowResponse)
    def patch(self, request: Request, id: UUID) -> Response:
        """Change what is given. Send `version` to be told, by a 409, if someone else has saved meanwhile.

        It takes effect at once. But if the flow requires approval, a new graph becomes its draft: see `wrote_draft`.
        """
        flow = access.flow(self.actor, id)
        return reply(FlowResponse.model_validate(catalog.update(self.actor, flow, self.body(FlowChanges))))

    put = patch

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Delete a flow with its executions. 409 while one is unfinished."""
        catalog.delete(self.actor, access.flow(self.actor, id))
        return Response(status=204)


class FlowVersionListView(BaseView):
    @extend_schema(parameters=parameters_of(PageParams), responses=page_of(FlowVersionResponse))
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """Every published version of a flow."""
        return self.long_listing(
            access.flow(self.actor, id).versions.all(),
            partial(map, FlowVersionResponse.model_validate),
            size=size_of("flow_data"),
            source=FlowVersion.objects.select_related("created_by"),
        )


class DependentsParams(RequestModel):
    action: dependents.Action = "delete"


class DependentsView(BaseView):
    @extend_schema(parameters=parameters_of(DependentsParams), responses=page_of(dependents.Dependents))
    def get(self, request: Request, id: UUID) -> Response:
        """What deleting or renaming the flow would affect."""
        flow = access.flow(self.actor, id)
        self.actor.require(OPERATOR, to="delete flows")
        return whole_list(dependents.of(flow, self.query(DependentsParams).action))


class FlowFileResponse(ResponseModel):
    format: int
    name: str
    description: str
    flow_data: dict[str, Any]


class ExportView(BaseView):
    @extend_schema(responses=FlowFileResponse)
    def get(self, request: Request, id: UUID) -> Response:
        """The flow as a file, which `POST /flows` and `qadra flow import` take. An operator's has its cases."""
        return Response(catalog.export(access.flow(self.actor, id), cases=self.actor.holds(OPERATOR)).as_json())


class ExampleListView(BaseView):
    @extend_schema(responses=page_of(FlowFileResponse))
    def get(self, request: Request) -> Response:
        """The flows that come with Qadra, as files."""
        return whole_list(catalog.examples())


class ValidateRequest(RequestModel):
    flow_data: Any = Field(description="A graph. The body can also be the graph alone.")

    @model_validator(mode="before")
    @classmethod
    def _wrap_bare_graph(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {"flow_data": data} if "nodes" in data else data


class ValidateResponse(ResponseModel):
    valid: bool = Field(description="No problem is an error.")
    problems: list[Problem]
    writes: dict[str, list[str]] = Field(description="For each node, the keys of state that it sets.")


class ValidateView(BaseView):
    @extend_schema(request=ValidateRequest, responses=ValidateResponse)
    def post(self, request: Request) -> Response:
        """Check a graph without saving it."""
        flow_data = self.body(ValidateRequest).flow_data
        graph = registry.graph_of(flow_data)
        writes = {node_id: [*node.writes(node_id), *node.round_keys()] for node_id, node in graph.nodes.items()}
        problems = checking.check(self.actor, flow_data)
        return reply(ValidateResponse(valid=not graph.errors, problems=problems, writes=writes))


class NodeTypeListView(BaseView):
    @extend_schema(responses=page_of(registry.NodeType))
    def get(self, request: Request) -> Response:
        """Every type of node, with the JSON Schema of its config."""
        return whole_list(registry.describe(node_type) for node_type in registry.node_types().values())
