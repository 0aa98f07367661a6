"""Flows as a tool: an agent starts one for the member who asked, who must be allowed to run it."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from pydantic import Field

from agents.models.conversations import Message, ReplyExecution
from agents.tools import confinement, reads
from agents.tools.contract import AgentCaller, Arguments, Call, Caller, ChatReply, Target, Tool
from agents.waiting import for_people
from flows.graph import field_schemas, fields
from flows.models import Execution, Flow
from flows.nodes.registry import graph_of
from flows.services import access, executions, presenters, provenance, streams, visibility
from knowledge.confinement import impose
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import NotFound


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


def reads_message(flow: Flow) -> bool:
    """Return whether any node of the flow reads the text of a conversation's message."""
    return any("user_message" in node.reads() for node in graph_of(flow.flow_data).nodes.values())


def needs_only_a_message(flow: Flow) -> bool:
    """Return whether a message is all that the flow needs, and makes a difference to what it does."""
    return reads_message(flow) and not any(field.required for field in inputs(flow))


def for_messages(actor: Actor) -> list[Flow]:
    """Return the flows that this member could start now with a message and nothing else, by name."""
    active = access.flows(actor).filter(is_active=True).order_by("name").iterator(chunk_size=50)
    return [
        flow for flow in active if access.may_run(actor, flow) and not flow.has_errors and needs_only_a_message(flow)
    ]


def uses_default_model(flow: Flow) -> bool:
    nodes = (node for _, node in graph_of(flow.flow_data).every_node())
    return any(not getattr(node, "model", True) for node in nodes)


def schema(flow: Flow) -> dict[str, Any]:
    return field_schemas.input_schema(inputs(flow))


def _targets(caller: Caller) -> list[Target]:
    """List the flows to offer: none inside a flow, where a root execution, unlike SubFlow, escapes the depth rails."""
    return [] if caller.execution_id else [Target(name=flow.name) for flow in as_tools(caller.actor)]


def start_for_reply(
    actor: Actor, flow: Flow, values: dict[str, Any], reply: ChatReply, *, idempotency_key: str | None = None
) -> Execution:
    """Start a flow for a reply and make it private in one transaction, so that nobody else can ever see it."""
    context = {"user_message": reply.question, "history": [vars(turn) for turn in reply.history]}
    with db.writing():
        if not Message.objects.filter(pk=reply.message_id).exists():
            raise NotFound("the conversation has been deleted")
        execution = executions.start(actor, flow, values | context, idempotency_key=idempotency_key)
        ReplyExecution.objects.get_or_create(execution=execution, message_id=reply.message_id)
        provenance.record([execution.id], conversation_sources(actor, reply.conversation_id))
    return execution


def conversation_sources(actor: Actor, conversation_id: UUID) -> set[provenance.Source]:
    """Return the provenance of whatever is given a conversation's history.

    What its owner can no longer read is left out, or every later reply would be withheld from them.
    """
    read = provenance.sources([conversation_id])
    return read - visibility.unreadable(actor, read) | {provenance.owner(actor.user.pk if actor.user else None)}


def wait_seconds() -> float:
    """Return how long to wait for a flow. A slow one goes on by itself, while a run has time left to say so."""
    return min(settings.QADRA_TOOL_SECONDS / 2, settings.QADRA_AGENT_SECONDS / 3)


async def outcome(actor: Actor, execution_id: UUID) -> dict[str, Any]:
    await streams.until_at_rest(execution_id, wait_seconds())
    response = await db.off_loop(presenters.execution)(actor, execution_id)
    budget = next((question.prompt for question in response.waiting if question.kind == "budget"), None)
    return {
        "execution_id": str(response.id),
        "status": response.status.value,
        "output": response.output,
        "error": response.error,
        "waits_for_a_person": [question.prompt for question in for_people(response.waiting)],
        **({"waits_for_budget": budget} if budget else {}),
    }


async def _run(call: Call) -> dict[str, Any]:
    execution = await db.off_loop(_start)(call)
    if isinstance(call.caller, AgentCaller):  # it waits in a call of its own, so that its viewers can follow the flow
        return {"execution_id": str(execution.id)}
    return await outcome(call.caller.actor, execution.id)


def _start(call: Call) -> Execution:
    caller, values, key = call.caller, call.arguments.input, str(call.idempotency_key or "") or None
    flow = access.flow_named(caller.actor, call.target.name)
    with db.writing():
        if isinstance(caller, AgentCaller) and caller.reply:
            execution = start_for_reply(caller.actor, flow, values, caller.reply, idempotency_key=key)
        else:
            execution = executions.start(caller.actor, flow, values, idempotency_key=key)
        provenance.record([execution.id], map(provenance.untrusted, reads.untrusted(caller)))
        if isinstance(caller, AgentCaller):
            pass_on(caller, execution.id, execution.id)
            reads.record(caller, [provenance.execution(execution.id)])
        impose(execution.id, confinement.of(caller))
    return execution


def pass_on(caller: AgentCaller, execution_id: UUID, root_id: UUID) -> None:
    """Restrict a flow that an agent starts, since the model may have put what it read into the input.

    Operators see what a flow has from connections, so its family is private if the agent used one that has roles.
    """
    is_private = provenance.restricting(provenance.sources(caller.subject_ids, provenance.Kind.CONNECTION))
    owner = provenance.owner(caller.actor.user.pk if caller.actor.user else None)
    provenance.record([root_id], reads.so_far(caller) | ({owner} if is_private else set()))
    provenance.record([execution_id], provenance.in_input(reads.restricting_people(caller)))


RUN_FLOW = Tool(
    name="run_flow",
    description="Starts a flow that you may run, and gives its output, or says what it waits for.",
    run=_run,
    arguments=FlowInput,
    targets=_targets,
    risky=False,
    trusted_source=True,  # the flow has a record of its own, which is passed on with its outcome
    agents=("assistant",),
    roles=(),
    redacted=False,
    private=True,
)
