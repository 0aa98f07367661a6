"""The agents and flows that a member may name as a request's `model`."""

from dataclasses import dataclass
from typing import Any

from agents import catalog
from agents.builtin import flow_tool
from flows.models import Flow
from flows.services import access
from qadra.core.actors import Actor
from qadra.core.errors import NotFound, did_you_mean

AGENT_PREFIX, FLOW_PREFIX = "agent:", "flow:"

Target = catalog.AgentDefinition | Flow


@dataclass(frozen=True)
class Model:
    """An agent or a flow, under a name that finds it."""

    name: str
    target: Target

    def as_json(self, actor: Actor) -> dict[str, Any]:
        created_at = self.target.created_at if isinstance(self.target, Flow) else actor.tenant.created_at
        head = {"id": self.name, "object": "model", "created": int(created_at.timestamp()), "owned_by": "qadra"}
        return head | {"description": self.target.description}


def offered(actor: Actor) -> list[Model]:
    """Return what a picker should offer: the member's agents, and their flows that need a message and nothing else."""
    agents = [Model(definition.name, definition) for definition in (catalog.ASSISTANT, *catalog.agents(actor))]
    taken = _agent_names(actor)
    flows = [
        Model(FLOW_PREFIX + flow.name if _needs_prefix(flow.name, taken) else flow.name, flow)
        for flow in flow_tool.for_messages(actor)
    ]
    return agents + flows


def find(actor: Actor, name: str) -> Model:
    """Return the agent or the flow of this name, if the member may run it. Without a prefix, an agent comes first."""
    agent = name.removeprefix(AGENT_PREFIX)
    if agent == catalog.ASSISTANT.name:
        return Model(name, catalog.ASSISTANT)
    if agent in _agent_names(actor):
        return Model(name, catalog.for_asking(actor, agent))
    if agent == name and (flow := access.flows(actor).filter(name=name.removeprefix(FLOW_PREFIX)).first()):
        access.require_run(actor, flow)
        return Model(name, flow)
    hint = did_you_mean(name, [model.name for model in offered(actor)]) or "; GET /v1/models lists them"
    raise not_found(f'there is no agent or flow "{name[:256]}"{hint}')


def not_found(message: str) -> NotFound:
    return NotFound(message, code="model_not_found", details={"model": message})


def _agent_names(actor: Actor) -> set[str]:
    """Return the names of all the tenant's agents, whoever may ask them, so that a name means one thing to everyone."""
    return {definition.name for definition in (catalog.ASSISTANT, *catalog.agents(Actor.system(actor.tenant)))}


def _needs_prefix(flow_name: str, agent_names: set[str]) -> bool:
    return flow_name in agent_names or flow_name.startswith((AGENT_PREFIX, FLOW_PREFIX))
