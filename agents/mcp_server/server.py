"""A member's flows, as the tools of an MCP server. Each call goes through the Tool Policy, as `run_flow`."""

import re
from collections import Counter
from importlib.metadata import version
from typing import Any
from uuid import UUID

from django.urls import reverse
from mcp import MCPError, types
from mcp.server.lowlevel import Server

from agents.builtin import flow_tool
from agents.tools import conditions, permits, policy, rules
from agents.tools.contract import Caller, OutsideCaller
from flows.models import Flow
from flows.nodes.registry import graph_of
from flows.services import presenters
from flows.status import ExecutionStatus
from qadra.core import db, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import QadraError, did_you_mean

EXECUTIONS = "qadra://executions/"
INSTRUCTIONS = (
    "Each tool starts a flow. If a result's status is paused or running, the flow has not finished: give its link to "
    f"the user, and do not start it again. Read {EXECUTIONS}EXECUTION_ID to see how it stands."
)


def server_for(actor: Actor, site: str) -> Server[Any]:
    """Build the MCP server for one member. `site` is the address that links start with."""

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await db.off_loop(_tools)(actor))

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        offered = await db.off_loop(_flows_by_tool_name)(actor)
        if (flow := offered.get(params.name)) is None:
            name = jsonvalues.clean_text(params.name[:200])
            raise MCPError(types.INVALID_PARAMS, f'there is no tool "{name}"{did_you_mean(name, offered)}')
        try:
            arguments = {"input": params.arguments or {}}
            caller = OutsideCaller(actor=actor, what="an MCP client")
            result = await policy.call(caller, flow_tool.RUN_FLOW.name, flow.name, arguments)
        except QadraError as error:
            return types.CallToolResult(content=[types.TextContent(text=error.message)], is_error=True)
        result["link"] = site + reverse("execution", args=[result["execution_id"]])
        return types.CallToolResult(
            content=[types.TextContent(text=jsonvalues.dumps(result, spaced=True))],
            structured_content=result,
            is_error=result["status"] in (ExecutionStatus.FAILED, ExecutionStatus.CANCELLED),
        )

    async def list_resources(context: Any, params: Any) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[])

    async def list_templates(context: Any, params: Any) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(name="execution", uri_template=EXECUTIONS + "{execution_id}")
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def read_resource(context: Any, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        try:
            execution = await db.off_loop(presenters.execution)(actor, UUID(params.uri.removeprefix(EXECUTIONS)))
        except (QadraError, ValueError):
            raise MCPError(types.INVALID_PARAMS, "there is no such execution") from None
        text = execution.model_dump_json(include={"id", "status", "output", "error", "waiting"})
        contents = types.TextResourceContents(uri=params.uri, mime_type="application/json", text=text)
        return types.ReadResourceResult(contents=[contents])

    return Server(
        "qadra",
        version=version("qadra"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )


def _flows_by_tool_name(actor: Actor) -> dict[str, Flow]:
    """Return the flows by names that every client accepts. If two clash, the altered one gets part of its id."""
    flows = sorted(flow_tool.as_tools(actor), key=lambda flow: flow.name)
    slugs = {flow.id: re.sub(r"[^A-Za-z0-9_-]+", "_", flow.name)[:64] for flow in flows}
    counts = Counter(slugs.values())

    def name(flow: Flow) -> str:
        slug = slugs[flow.id]
        return slug if slug == flow.name or (counts[slug] == 1 and slug != "_") else f"{slug[:55]}_{flow.id.hex[:8]}"

    return {name(flow): flow for flow in flows}


def _tools(actor: Actor) -> list[types.Tool]:
    """List the flows as tools, or none if `run_flow` is refused or always needs an approval, as no client has one."""
    run_flow = rules.named(actor.tenant, flow_tool.RUN_FLOW.name)
    if run_flow.approval == conditions.ALWAYS or permits.refusal(Caller(actor=actor), run_flow, ()):
        return []
    return [
        types.Tool(name=name, title=flow.name, description=flow.description or flow.name, input_schema=_schema(flow))
        for name, flow in _flows_by_tool_name(actor).items()
    ]


def _schema(flow: Flow) -> dict[str, Any]:
    """Return a flow's input schema, with `user_message` if the flow reads it: here no conversation supplies it."""
    schema = flow_tool.schema(flow)
    if any("user_message" in node.reads() for node in graph_of(flow.flow_data).nodes.values()):
        schema["properties"]["user_message"] = {"type": "string", "description": "What the user said."}
    return schema
