"""The state that a node is tried on: a past execution's, typed values, or the one changed by the other."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings

from flows.engine import events, journal
from flows.engine.state_size import within_limit
from flows.graph.keys import RESERVED
from flows.models import Entry, Execution
from flows.services import access
from flows.services.trials.schemas import PastState, Subject
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Forbidden, Invalid


@dataclass(frozen=True)
class TrialState:
    values: dict[str, Any]
    origin: Execution | None = None
    past: PastState | None = None


def of(actor: Actor, subject: Subject) -> TrialState:
    actor.require(OPERATOR, to="try a node")
    if RESERVED in (typed := within_limit(subject.state, settings.QADRA_RAILS, "the state")):
        raise Invalid(f'the name "{RESERVED}" is reserved')
    if subject.execution_id is None:
        if subject.visit:
            raise Invalid('"visit" needs an "execution_id"')
        return TrialState(typed)
    origin = access.execution(actor, subject.execution_id)
    if origin.is_agent_run:
        raise Conflict("an agent's run has no state to try a node on", code="agent_run")
    starts = _starts(origin, subject.node.id)
    visit = subject.visit or max(starts, default=None)
    progress, _ = journal.fold(origin, through=starts[visit]) if visit in starts else journal.load(origin)
    if access.withheld(actor, [origin]):
        raise Forbidden("you may not see this execution's state, so you may not try a node on it")
    if visit and visit not in starts:
        raise Invalid(f'"visit" is {visit}, and node "{subject.node.id}" had {len(starts)} in this execution')
    return TrialState(progress.state | typed, origin, PastState(state=progress.state, visit=visit, visits=len(starts)))


def _starts(origin: Execution, node_id: str) -> dict[int, int]:
    """Map each visit to a node to the `seq` at which its last attempt began."""
    entries = Entry.objects.filter(execution=origin, event=events.NodeStarted.name).order_by("seq")
    return {data["visit"]: seq for seq, data in entries.values_list("seq", "data") if data["node_id"] == node_id}
