"""What has come of a request, in words. Its status alone does not say whether anything ran."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal
from uuid import UUID

from pydantic import Field

from approvals import access
from approvals.models import ActionOutcome, Approval, ApprovalStatus
from approvals.problems import Circumstances
from flows.models import Execution
from flows.services import access as flow_access
from flows.status import ENDED, ExecutionStatus
from qadra.core.actors import Actor
from qadra.core.errors import first_few
from qadra.core.schemas import ResponseModel

MAX_CAUSE_CHARACTERS = 300

Tone = Literal["success", "info", "warning", "danger", "neutral"]


class Outcome(ResponseModel):
    tone: Tone = Field(description="`info` while more is to come.")
    label: str = Field(description="A few words, for a badge.")
    sentence: str = Field(description="Who decided, and what came of it.")


def describe(actor: Actor, rows: Sequence[Approval]) -> dict[UUID, Outcome]:
    """Say what has come of each request, without what is withheld from the actor. More rows take no more queries."""
    return describe_in(Circumstances(actor, rows, access.withheld(actor, rows)))


def describe_in(circumstances: Circumstances) -> dict[UUID, Outcome]:
    narrator = _Narrator(circumstances)
    return {row.id: narrator.outcome(row) for row in circumstances.rows}


class _Narrator:
    def __init__(self, circumstances: Circumstances) -> None:
        self._now = circumstances

    def outcome(self, row: Approval) -> Outcome:
        if row.status == ApprovalStatus.PENDING:
            return self._pending(row)
        if row.status == ApprovalStatus.REJECTED:
            sequel = "Nothing ran." if row.tool else self._sequel(row)
            return _outcome("neutral", "Rejected", f"Rejected by {row.decided_by}. {sequel}")
        if row.recorded_status in (ApprovalStatus.PENDING, ApprovalStatus.EXPIRED) and not row.decided_at:
            return self._undecided(row)
        if row.outcome:
            return self._used(row)
        return self._unused(row) if row.tool else self._signed(row)

    def _pending(self, row: Approval) -> Outcome:
        given = len(row.decisions.all())
        missing = max(row.approvals - given, 1)
        wanted = f"{missing}{' more' * bool(given)} approval{'s' * (missing > 1)}"
        so_far = f"{_approved(row)}. " if given else ""
        if self._now.shortfall(row):
            return _outcome("warning", "Too few can decide", f"{so_far}It needs {wanted}, but too few can decide.")
        label = f"{given} of {row.approvals} approvals" if row.approvals > 1 else "Pending"
        return _outcome("info", label, f"{so_far}It waits for {wanted} from the role {row.role}.")

    def _undecided(self, row: Approval) -> Outcome:
        given, execution = len(row.decisions.all()), self._execution(row)
        when = f"with {given} of {row.approvals} approvals" if given else "before anyone decided"
        nothing = " Nothing ran." if row.tool else ""
        if execution and execution.status == ExecutionStatus.CANCELLED:
            return _outcome("neutral", "Expired", f"It lapsed {when}, and the execution was cancelled.{nothing}")
        return _outcome("warning", "Expired", f"It expired {when}.{nothing}")

    def _used(self, row: Approval) -> Outcome:
        approved = _approved(row)
        if row.outcome == ActionOutcome.RUNNING:
            return _outcome("info", "Running", f"{approved}. The action is running.")
        if row.outcome == ActionOutcome.SUCCEEDED:
            return _outcome("success", "Succeeded", f"{approved}. The action ran and succeeded.")
        if row.outcome == ActionOutcome.FAILED:
            return _outcome("danger", "Action failed", f"{approved}. The action ran and failed{self._error(row)}.")
        unknown = "The action was started, and may or may not have happened. Check the target."
        return _outcome("danger", "Outcome unknown", f"{approved}. {unknown}")

    def _unused(self, row: Approval) -> Outcome:
        if (cause := self._why_not_run(row)) is not None:
            return _outcome("danger", "Not run", f"{_approved(row)}, but nothing ran{cause}.")
        if row.node_id:
            return _outcome("info", "About to run", f"{_approved(row)}. The action has not started yet.")
        return _outcome(
            "info", "Awaits an operator", f"{_approved(row)}. Nothing runs until an operator makes the call."
        )

    def _why_not_run(self, row: Approval) -> str | None:
        """Return the end of a sentence that says why an approved action will never run, or None if it still may."""
        if row.error:
            return self._error(row)
        if why := self._now.obstacle(row):
            return f", since {why}"
        execution = self._execution(row)
        if execution and execution.status == ExecutionStatus.FAILED:
            return f", since the execution failed{self._failure(execution)}"
        if execution and execution.status == ExecutionStatus.CANCELLED:
            return ", since the execution was cancelled"
        if row.node_id and (execution is None or execution.status in ENDED):
            return ", and the execution has ended"
        return ", and it has expired" if row.status == ApprovalStatus.EXPIRED else None

    def _signed(self, row: Approval) -> Outcome:
        execution, sentence = self._execution(row), f"{_approved(row)}. {self._sequel(row)}"
        if execution and execution.status == ExecutionStatus.FAILED:
            return _outcome("danger", "Flow failed", sentence)
        if execution and execution.status == ExecutionStatus.CANCELLED:
            return _outcome("warning", "Flow cancelled", sentence)
        if execution and execution.status not in ENDED and (starter := self._now.departed_starter(row)):
            return _outcome("warning", "Approved", f"{sentence} It runs as {starter}, who has left, so it may fail.")
        return _outcome("success", "Approved", sentence)

    def _sequel(self, row: Approval) -> str:
        """Return what became of the flow that waited for a sign-off."""
        if (execution := self._execution(row)) is None:
            return "Its execution has been deleted since."
        if execution.status == ExecutionStatus.FAILED:
            return f"The flow then failed{self._failure(execution)}."
        if execution.status == ExecutionStatus.CANCELLED:
            return "The flow was then cancelled."
        return "The flow went on and completed." if execution.status in ENDED else "The flow goes on."

    def _execution(self, row: Approval) -> Execution | None:
        return self._now.executions.get(row.execution_id)

    def _error(self, row: Approval) -> str:
        return "" if row.id in self._now.hidden else _cause(row.error)

    def _failure(self, execution: Execution) -> str:
        return "" if execution.root_id in self._hidden_families else _cause(execution.error)

    @cached_property
    def _hidden_families(self) -> set[UUID]:
        return flow_access.withheld(self._now.actor, list(self._now.executions.values()))


def _outcome(tone: Tone, label: str, sentence: str) -> Outcome:
    return Outcome(tone=tone, label=label, sentence=sentence)


def _approved(row: Approval) -> str:
    return f"Approved by {first_few([each.decided_by for each in row.decisions.all()] or [row.decided_by], 5)}"


def _cause(error: str | None) -> str:
    text = " ".join((error or "").split()).rstrip(".")
    return text and f": {text[:MAX_CAUSE_CHARACTERS]}{'…' * (len(text) > MAX_CAUSE_CHARACTERS)}"
