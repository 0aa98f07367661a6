"""Noting what a tool's call reads, in the provenance of all that will hold its result."""

from collections.abc import Iterable

from agents.tools.contract import AgentCaller, Caller
from flows.models import Execution
from flows.services import provenance
from flows.services.provenance import Source


def record(caller: Caller, sources: Iterable[Source]) -> None:
    if isinstance(caller, AgentCaller):
        provenance.record(caller.subject_ids, sources)
    elif caller.execution_id:
        provenance.record(Execution.objects.filter(pk=caller.execution_id).values_list("root_id", flat=True), sources)


def so_far(caller: AgentCaller) -> set[Source]:
    """Return the knowledge and the connections that an agent has read: itself, in its flow, or through flows."""
    return provenance.data_sources(caller.subject_ids)


def restricting_people(caller: AgentCaller) -> set[Source]:
    """Return the sources that a member must be able to read, to be shown this agent's words."""
    history = provenance.sources([caller.reply.conversation_id]) if caller.reply else set()
    return provenance.restricting(so_far(caller) | history)
