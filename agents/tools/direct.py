"""A member's own use of tools, through the API or a command, with no agent's run or flow around it."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from agents.tools import permits, policy, rules
from agents.tools.contract import Caller
from approvals.models import Approval
from approvals.requests import NewApproval
from qadra.core import db, eventloop
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.schemas import RequestModel, ResponseModel


class ToolResponse(ResponseModel):
    name: str
    description: str
    enabled: bool
    risky: bool = Field(description="Each call needs an approval, unless `approval` is an expression that spares it.")
    approval: str = Field(description="`always`, `never`, or the expression that says which calls need one.")
    approver_role: str = Field(description="Who must approve a call.")
    approvals: int = Field(description="How many different people must.")
    read_only: bool = Field(description="It changes nothing, so an interrupted call may be made again.")
    trusted_source: bool = Field(description="What it gives does not make an execution untrusted.")
    agents: list[str] = Field(description="The built-in agents that may use it.")
    roles: list[str] = Field(description="Empty: everyone.")
    targets: list[str] | None = Field(description="Null if it takes none.")
    arguments: dict[str, Any] = Field(description="A JSON Schema.")


class ExecuteToolRequest(RequestModel):
    agent: str | None = Field(None, max_length=200)
    target: str | None = Field(None, max_length=200)
    arguments: dict[str, Any] | None = None
    approval_id: UUID | None = Field(None, description="For a risky tool: an approval of exactly this call.")


class ToolResult(ResponseModel):
    tool: str
    target: str | None
    approval_id: UUID | None
    result: Any


class ToolCallResponse(ResponseModel):
    id: UUID
    created_at: datetime
    called_by: str
    agent: str
    tool: str
    target: str
    outcome: str = Field(description="`ok`, `refused`, `failed` or `unknown`.")
    code: str
    error: str
    duration_ms: int
    approval_id: UUID | None
    execution_id: UUID | None
    run_id: UUID | None
    request_id: str
    correlation_id: str


def tools(actor: Actor, agent: str | None = None, search: str = "") -> list[ToolResponse]:
    return [response(actor, effective, agent) for effective in matching(actor, agent, search)]


def matching(actor: Actor, agent: str | None = None, search: str = "") -> list[rules.EffectiveTool]:
    """Return the tools that this member may use, through `agent` if given. Without one, an admin sees them all.

    Each word of `search` must be in a tool's name or its description.
    """
    sees_all, words = actor.holds(ADMIN) and not agent, search.lower().split()
    caller = Caller(actor=actor, agent=agent)
    found = rules.effective_tools(actor.tenant).values() if sees_all else permits.usable_tools(caller)
    texts = ((each, f"{each.tool.name} {each.tool.description}".lower()) for each in found)
    return [each for each, text in texts if all(word in text for word in words)]


def execute(actor: Actor, tool: str, request: ExecuteToolRequest) -> ToolResult:
    """Make a member's call and wait for it, holding no database connection meanwhile."""
    db.release()
    caller = Caller(actor=actor, agent=request.agent)
    call = policy.call(caller, tool, request.target, request.arguments, approval_id=request.approval_id)
    result = eventloop.submit(call).result()
    return ToolResult(tool=tool, target=request.target, approval_id=request.approval_id, result=result)


def request_approval(actor: Actor, new: NewApproval) -> Approval:
    actor.require(OPERATOR, to="request an approval")
    caller = Caller(actor=actor, agent=new.agent)
    return policy.request_approval(caller, new.tool, new.target, new.arguments, reason=new.reason)


def response(actor: Actor, effective: rules.EffectiveTool, agent: str | None = None) -> ToolResponse:
    tool, caller = effective.tool, Caller(actor=actor, agent=agent)
    return ToolResponse(
        name=tool.name,
        description=tool.description,
        enabled=effective.enabled,
        risky=tool.risky,
        approval=effective.approval,
        approver_role=effective.signers.role,
        approvals=effective.signers.approvals,
        read_only=not effective.writes,
        trusted_source=tool.trusted_source or bool(tool.connection and tool.connection.trusted_source),
        agents=list(tool.agents),
        roles=list(tool.roles),
        targets=[target.name for target in rules.targets(caller, tool)] if tool.targets else None,
        arguments=tool.schema(),
    )
