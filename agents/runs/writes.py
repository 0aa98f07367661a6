"""The writes that a rule let a run make. No approval records them, so they are read from its journal."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from agents.models.runs import Run
from flows.engine import events, journal
from flows.engine.call_history import CallHistory


@dataclass(frozen=True, kw_only=True)
class Write:
    action: str
    arguments: Any
    outcome: str
    """`succeeded` or `unknown`."""


def without_approval(run_id: UUID) -> list[Write]:
    """Return the writes that a run has made, or may have made, without an approval."""
    run = Run.objects.only("journal_id", "node_id", "visit").get(pk=run_id)
    calls = CallHistory.of(journal.read_visit(run.journal_id or run.id, run.node_id, run.visit)).calls.values()
    return [
        Write(
            action=" on ".join(filter(None, map(call.started.about.get, ("tool", "target")))),
            arguments=call.started.about.get("input"),
            outcome="unknown" if call.may_have_happened else "succeeded",
        )
        for call in calls
        if call.may_have_happened or (call.started.risky and isinstance(call.ended, events.CallCompleted))
    ]
