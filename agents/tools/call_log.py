"""Recording a tool call: its trace, and its outcome on the approval that it used."""

import logging
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from agents.models.tools import ToolCall
from agents.tools.contract import Caller, OutcomeUnknown, ToolError
from approvals import uses
from approvals.models import ActionOutcome
from qadra.connections.redirects import Watch
from qadra.core import correlation, db, jsonvalues
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import QadraError

log = logging.getLogger("qadra.tools")

_APPROVAL_OUTCOMES = {ToolCall.Outcome.OK: ActionOutcome.SUCCEEDED, ToolCall.Outcome.UNKNOWN: ActionOutcome.UNKNOWN}


def calls(actor: Actor) -> QuerySet[ToolCall]:
    actor.require(OPERATOR, to="see the calls of tools")
    return ToolCall.objects.filter(tenant=actor.tenant)


@dataclass
class CallRecorder:
    caller: Caller
    tool: str
    target: str | None
    approval_id: UUID | None = None
    is_known: bool = False
    """Set once the policy has found the tool and the target, so neither is free text from the caller."""
    is_private: bool = False
    """Set if some who can read the approval may not read the result."""
    used_approval: bool = False
    is_once_only: bool = False
    """Set if the call writes or has used an approval, so that to interrupt it leaves its outcome unknown."""
    started: bool = False
    redirects: Watch = field(default_factory=Watch)
    start_time: float = field(default_factory=time.monotonic)

    def end(self, *, result: Any = None, error: BaseException | None = None) -> None:
        caller, outcome = self.caller, self._outcome(error)
        if error and not isinstance(error, QadraError):
            error = QadraError("the call was interrupted", code="interrupted")
        code, message = (error.code, error.message[:2000]) if isinstance(error, QadraError) else ("", "")
        # Every operator reads traces, so free text stays in the run or the execution, which can be withheld.
        is_direct = caller.run_id is None and caller.execution_id is None
        trace = ToolCall(
            tenant=caller.actor.tenant,
            called_by=caller.actor.recorded_name,
            agent=_storable(caller.agent),
            tool=_storable(self.tool),
            target=_storable(self.target) if self.is_known or is_direct else "",
            outcome=outcome,
            code=code,
            error=jsonvalues.clean_text(message) if is_direct else "",
            duration_ms=round((time.monotonic() - self.start_time) * 1000),
            approval_id=self.approval_id,
            execution_id=caller.execution_id,
            run_id=caller.run_id,
            **vars(correlation.current()),
        )
        with db.writing() if self.used_approval else db.one_write():
            if self.used_approval and self.approval_id:
                ended = _APPROVAL_OUTCOMES.get(outcome, ActionOutcome.FAILED)
                kept = None if self.is_private else result
                uses.record(self.approval_id, ended, result=kept, error=jsonvalues.clean_text(message))
            # An agent's call is committed to its journal next, which flushes this too.
            db.insert(trace, is_flushed=self.used_approval or caller.run_id is None)
        log.debug("%r on %r: %s %s", trace.tool, trace.target, outcome, code)

    def _outcome(self, error: BaseException | None) -> ToolCall.Outcome:
        if error is None:
            return ToolCall.Outcome.OK
        if not isinstance(error, QadraError):
            return ToolCall.Outcome.UNKNOWN if self.started and self.is_once_only else ToolCall.Outcome.FAILED
        if isinstance(error, OutcomeUnknown):
            return ToolCall.Outcome.UNKNOWN
        was_refused = not self.started or (error.status < 500 and error.code.endswith("_refused"))
        return ToolCall.Outcome.REFUSED if was_refused and not isinstance(error, ToolError) else ToolCall.Outcome.FAILED


def _storable(name: str | None) -> str:
    return jsonvalues.clean_text((name or "")[:200])
