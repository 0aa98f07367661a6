from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from agents.tools import call_log, direct
from agents.tools.direct import ToolCallView, ToolResult, ToolUse, ToolView
from qadra.core.schemas import Given
from qadra.web.api.views import Paging, View, page_of, parameters_of, reply


class ToolFilter(Given):
    agent: str | None = Field(None, max_length=200, description="Only those that this agent may use.")


class CallFilter(Paging):
    tool: str | None = None
    outcome: str | None = None


class Tools(View):
    @extend_schema(operation_id="tools_list", parameters=parameters_of(ToolFilter), responses=page_of(ToolView))
    def get(self, request: Request) -> Response:
        """The tools that this member may use, each with its policy. An admin sees them all."""
        found = direct.tools(self.actor, self.query(ToolFilter).agent)
        return Response({"results": [tool.as_json() for tool in found], "next": None})


class ExecuteTool(View):
    @extend_schema(request=ToolUse, responses=ToolResult)
    def post(self, request: Request, name: str) -> Response:
        """Call a tool. A risky one needs an approval: one that is used is 409, and one for another call is 403."""
        return reply(direct.execute(self.actor, name, self.body(ToolUse)))


class Calls(View):
    @extend_schema(parameters=parameters_of(CallFilter), responses=page_of(ToolCallView))
    def get(self, request: Request) -> Response:
        """The trace of every call in the tenant, refused ones too."""
        wanted = self.query(CallFilter).model_dump(include={"tool", "outcome"}, exclude_none=True)
        found = self.page(call_log.calls(self.actor).filter(**wanted))
        return self.listing([ToolCallView.model_validate(call) for call in found])
