"""Flows as a tool: an agent starts one for the member who asked, who must be allowed to run it."""

import asyncio
from contextlib import aclosing, suppress
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from pydantic import Field

from agents.models.conversations import PrivateExecution
from agents.runs import private_executions
from agents.runs.context import AgentCaller, RunContext, ignore_event
from agents.tools.contract import Arguments, Call, Caller, Target, Tool
from flows.graph import fields
from flows.models import Execution, Flow
from flows.nodes.registry import graph_of
from flows.services import access, executions, presenters, streams
from knowledge import public as knowledge
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.models import Connection


class FlowInput(Arguments):
    input: dict[str, Any] = Field({}, description="The flow's Start inputs.")


def runnable(actor: Actor) -> list[Flow]:
    """Return the flows that this member could start now, without their graphs, last edited first."""
    active: QuerySet[Flow] = access.flows(actor).filter(is_active=True).defer("flow_data").order_by("-updated_at")
    return [flow for flow in active if access.may_run(actor, flow) and not flow.has_errors]


def as_tools(actor: Actor) -> list[Flow]:
    return [flow for flow in runnable(actor) if flow.is_tool]


def inputs(flow: Flow) -> list[fields.Field]:
    """Return the flow's Start inputs, except those that a conversation supplies."""
    return [field for field in graph_of(flow.flow_data).inputs if field.name not in fields.ALWAYS_ACCEPTED]


def schema(flow: Flow) -> dict[str, Any]:
    declared = inputs(flow)
    return {
        "type": "object",
        "properties": {field.name: _field_schema(field) for field in declared},
        "required": [field.name for field in declared if field.required],
    }


def _field_schema(field: fields.Field) -> dict[str, Any]:
    if field.type == "file":
        return {"type": "string", "description": f"The id of an uploaded file. {field.description or ''}".strip()}
    options = {"enum": field.options} if field.options else {}
    spec: dict[str, Any] = {"type": field.type, **({"items": options} if field.type == "array" else options)}
    if description := field.description or field.label:
        spec["description"] = description
    return spec | ({} if field.default is None else {"default": field.default})


def _targets(caller: Caller) -> list[Target]:
    """List the flows to offer: none inside a flow, where a root execution, unlike SubFlow, escapes the depth rails."""
    return [] if caller.execution_id else [Target(name=flow.name) for flow in as_tools(caller.actor)]


async def _run(call: Call) -> dict[str, Any]:
    actor, context = call.caller.actor, call.caller.context if isinstance(call.caller, AgentCaller) else None
    execution = await db.off_loop(_start)(call, context)
    on_event = context.request.on_event if context else ignore_event
    # A slow flow goes on by itself, and the model is told so while the run has time left to say it.
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(min(settings.QADRA_TOOL_SECONDS / 2, settings.QADRA_AGENT_SECONDS / 3)),
            aclosing(streams.follow(actor, execution)) as batches,
        ):
            async for batch in batches:
                for message in private_executions.progress(execution, batch):
                    on_event(message["event"], message["data"])
    response = await db.off_loop(presenters.execution)(actor, execution.id)
    return {
        "execution_id": str(response.id),
        "status": response.status.value,
        "output": response.output,
        "error": response.error,
        "waits_for_a_person": [question.prompt for question in response.waiting],
    }


def _start(call: Call, context: RunContext | None) -> Execution:
    actor, values = call.caller.actor, call.arguments.input
    flow = access.flow_named(actor, call.target.name)
    with db.writing():
        if context and (request := context.request).message_id:
            execution = private_executions.start(
                actor, flow, values, request.message_id, request.question, request.history
            )
        else:
            execution = executions.start(actor, flow, values)
        if context:
            _restrict_visibility(execution, context)
    if context:
        context.provenance.executions.add(execution.id)
        context.result.executions.append(execution.id)
    return execution


def _restrict_visibility(execution: Execution, context: RunContext) -> None:
    """Restrict an execution as its run is restricted, since the model may have put what it read into the input."""
    provenance = context.provenance
    knowledge.record(execution.id, provenance.marks())
    if any(connection.roles for connection in Connection.objects.filter(pk__in=provenance.connections)):
        PrivateExecution.objects.get_or_create(execution=execution, owner=context.request.actor.user)


RUN_FLOW = Tool(
    name="run_flow",
    description="Starts a flow that you may run, and gives its output, or says what it waits for.",
    run=_run,
    arguments=FlowInput,
    targets=_targets,
    risky=False,
    agents=("assistant",),
    roles=(),
    redacted=False,
    private=True,
)
