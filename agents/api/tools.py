from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from agents.tools import call_log, direct, rules
from agents.tools.direct import ExecuteToolRequest, ToolCallResponse, ToolResponse, ToolResult
from qadra.core.schemas import RequestModel
from qadra.web.api.views import BaseView, PageParams, page_of, parameters_of, reply, whole_list


class ToolFilter(RequestModel):
    agent: str | None = Field(None, max_length=200, description="Only those that this agent may use.")
    search: str = Field("", max_length=200, description="Only those whose name or description has each of these words.")


class ToolCallFilter(PageParams):
    tool: str | None = None
    outcome: str | None = None


class ToolListView(BaseView):
    @extend_schema(operation_id="tools_list", parameters=parameters_of(ToolFilter), responses=page_of(ToolResponse))
    def get(self, request: Request) -> Response:
        """The tools that this member may use, each with its policy. An admin sees them all."""
        filters = self.query(ToolFilter)
        return whole_list(direct.tools(self.actor, filters.agent, filters.search))


class ToolRuleView(BaseView):
    @extend_schema(request=rules.RuleChange, responses=ToolResponse)
    def patch(self, request: Request, name: str) -> Response:
        """Change a tool's rule, as an admin. What is left out stays as it is."""
        return reply(direct.response(self.actor, rules.change(self.actor, name, self.body(rules.RuleChange))))


class ExecuteToolView(BaseView):
    @extend_schema(request=ExecuteToolRequest, responses=ToolResult)
    def post(self, request: Request, name: str) -> Response:
        """Call a tool. A risky one needs an approval: one that is used is 409, and one for another call is 403."""
        return reply(direct.execute(self.actor, name, self.body(ExecuteToolRequest)))


class ToolCallListView(BaseView):
    @extend_schema(parameters=parameters_of(ToolCallFilter), responses=page_of(ToolCallResponse))
    def get(self, request: Request) -> Response:
        """The trace of every call in the tenant, refused ones too."""
        filters = self.query(ToolCallFilter).model_dump(include={"tool", "outcome"}, exclude_none=True)
        found = self.page(call_log.calls(self.actor).filter(**filters))
        return self.listing([ToolCallResponse.model_validate(call) for call in found])
