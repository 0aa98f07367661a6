"""Approvals as the API, the commands and the pages show them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from approvals import access, outcomes
from approvals.models import ActionOutcome, Approval, ApprovalStatus, Decision
from approvals.outcomes import Outcome
from approvals.problems import Circumstances
from qadra.core.actors import Actor
from qadra.core.schemas import ResponseModel

_WITHHELD: dict[str, Any] = {
    **dict.fromkeys(["target", "effect", "asked_because", "result", "error"]),
    "arguments": {},
    "details": {},
    "reason": "",
    "comment": "",
    "assignees": None,
    "not_by": [],
}


class DecisionResponse(ResponseModel):
    status: Literal["approved", "rejected"]
    decided_by: str
    decided_at: datetime
    comment: str


class ApprovalResponse(ResponseModel):
    id: UUID
    status: ApprovalStatus
    role: str = Field(description="Who must decide.")
    approvals: int = Field(description="How many different people must approve. One rejection ends it.")
    assignees: list[str] | None = Field(description="If not null, only these holders of the role may decide.")
    not_by: list[str] = Field(description="These may not decide.")
    agent: str | None
    tool: str | None = Field(description="Null for the sign-off of an Approval node.")
    target: str | None
    arguments: dict[str, Any]
    effect: str | None = Field(description="What exactly would happen.")
    reason: str
    details: dict[str, Any] = Field(description="The call as a person would read it, or an Approval node's values.")
    asked_because: str | None = Field(description="The tool's rule, and what untrusted things had been read.")
    execution_id: UUID | None
    node_id: str | None
    requested_by: str = Field(description="Who asked, or started the execution, or last retried or forked it.")
    requesters: list[str] = Field(description="Everyone who brought it about. None of them may decide it.")
    created_at: datetime
    expires_at: datetime | None = Field(description="The last moment to decide it and, once approved, to use it.")
    decisions: list[DecisionResponse] = Field(description="Every decision so far, in order.")
    decided_by: str | None = Field(description="Whose decision settled it.")
    decided_at: datetime | None
    comment: str
    executed_by: str | None
    executed_at: datetime | None
    outcome: ActionOutcome | None = Field(description="`unknown`: the action may or may not have happened.")
    result: Any
    error: str | None
    outcome_summary: Outcome = Field(description="What has come of it so far, in words.")
    can_decide: bool
    problem: str | None = Field(description="While it is pending: why too few can decide, or why nothing would run.")
    withheld: bool = Field(description="Its contents are left out, as they draw on something that you may not read.")


def approvals(actor: Actor, rows: Sequence[Approval]) -> list[ApprovalResponse]:
    now = Circumstances(actor, rows, access.withheld(actor, rows))
    summaries = outcomes.describe_in(now)
    return [_response(now, row, summaries[row.id]) for row in rows]


def approval(actor: Actor, row: Approval) -> ApprovalResponse:
    return approvals(actor, [row])[0]


def decisions(rows: Iterable[Decision]) -> list[dict[str, Any]]:
    return [DecisionResponse.model_validate(decision).as_json() for decision in rows]


def _response(now: Circumstances, row: Approval, summary: Outcome) -> ApprovalResponse:
    withheld = row.id in now.hidden
    values = {name: getattr(row, name) for name in ApprovalResponse.model_fields if hasattr(row, name)}
    values |= {name: None for name in values.keys() - {"reason", "comment", "result"} if values[name] == ""}
    values |= {"outcome_summary": summary, "problem": now.problem(row)}
    can_decide = access.is_put_to(now.actor, row) and not withheld
    values["not_by"] = row.not_by or []
    values["decisions"] = [made | {"comment": ""} if withheld else made for made in decisions(row.decisions.all())]
    return ApprovalResponse(**values | (_WITHHELD if withheld else {}), can_decide=can_decide, withheld=withheld)
