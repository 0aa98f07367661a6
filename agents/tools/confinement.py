"""The part of the knowledge base that a caller may use. No argument of a call can widen it."""

from agents.models.custom_agents import Agent
from agents.tools.contract import AgentCaller, Caller
from knowledge import confinement
from knowledge.selection import EVERYTHING, Selection


def of(caller: Caller) -> Selection:
    """Return what is left by the limits of the caller's execution, of its agent, and of whoever asked that agent."""
    limit = confinement.of(caller.execution_id) if caller.execution_id else EVERYTHING
    name = caller.agent
    if isinstance(caller, AgentCaller):
        limit, name = caller.selection.within(limit), caller.based_on or name
    agent = Agent.objects.filter(tenant=caller.actor.tenant, name=name).only("collections").first() if name else None
    if agent and agent.collections:
        limit = limit.within(Selection.model_construct(collection=agent.collections))
    return limit
