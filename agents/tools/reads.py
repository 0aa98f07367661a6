"""Noting what a tool's call reads, in the provenance of all that will hold its result."""

from collections.abc import Iterable
from uuid import UUID

from agents.tools.contract import AgentCaller, Caller, OutsideCaller, Tool
from flows.models import Execution
from flows.services import provenance
from flows.services.provenance import Source
from qadra.connections.redirects import Watch
from qadra.core.models import Connection


def record(caller: Caller, sources: Iterable[Source]) -> None:
    if isinstance(caller, AgentCaller):
        provenance.record(caller.subject_ids, sources)
    elif root_id := root_of(caller):
        provenance.record([root_id], sources)


def record_untrusted(caller: Caller, tool: Tool, connection: Connection | None, watch: Watch) -> None:
    """Record that the caller has taken in a tool's result or error, unless an admin trusts where it came from."""
    is_from_trusted = connection and connection.trusted_source
    if tool.trusted_source or (is_from_trusted and not watch.has_left_origin) or not (root_id := root_of(caller)):
        return
    what = f'the connection "{connection}"' if connection else f'the tool "{tool.name}"'
    provenance.record_untrusted(root_id, f"a redirect from {what}" if is_from_trusted else what)


def untrusted(caller: Caller) -> list[str]:
    """Return the names of the untrusted things that the caller has taken in."""
    if isinstance(caller, OutsideCaller):
        return [caller.what]
    return provenance.untrusted_reads(root_id) if (root_id := root_of(caller)) else []


def root_of(caller: Caller) -> UUID | None:
    """Return the root of the family that a caller runs in, or None for a member's own call."""
    if isinstance(caller, AgentCaller):
        return caller.subject_ids[0]
    if caller.root_id or caller.execution_id is None:
        return caller.root_id
    return Execution.objects.filter(pk=caller.execution_id).values_list("root_id", flat=True).first()


def so_far(caller: AgentCaller) -> set[Source]:
    """Return the knowledge and the connections that an agent has read: itself, in its flow, or through flows."""
    return provenance.data_sources(caller.subject_ids)


def restricting_people(caller: AgentCaller) -> set[Source]:
    """Return the sources that a member must be able to read, to be shown this agent's words."""
    history = provenance.sources([caller.reply.conversation_id]) if caller.reply else set()
    return provenance.restricting(so_far(caller) | history)
