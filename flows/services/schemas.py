"""Flows, executions and questions as the API and `--json` show them."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BeforeValidator, ConfigDict, Field

from flows.graph.structure import Problem
from flows.status import ExecutionStatus
from qadra.core.schemas import ResponseModel

Username = Annotated[str | None, BeforeValidator(lambda user: getattr(user, "username", user))]
Names = Annotated[list[str], BeforeValidator(lambda names: names or [])]
OptionalText = Annotated[str | None, BeforeValidator(lambda text: text or None)]


class BriefFlow(ResponseModel):
    id: UUID
    name: str
    description: str
    node_count: int
    is_active: bool
    run_roles: list[str] | None
    is_tool: bool
    title: str = Field(description="A template for its executions' titles.")
    owners: list[str] | None = Field(description="Who is emailed when it fails. Null: whoever created it.")
    version: int
    requires_approval: bool = Field(description="Whether a second person must approve publishing it.")
    wrote_draft: bool = Field(description="In the reply to a save: its graph became the draft, and awaits approval.")
    problems: list[Problem]
    created_by: Username
    created_at: datetime
    updated_at: datetime


class FlowResponse(BriefFlow):
    flow_data: dict[str, Any]


class LastExecution(ResponseModel):
    id: UUID
    status: ExecutionStatus
    failed_items: int
    created_at: datetime


class BriefFlowListItem(BriefFlow):
    last_execution: LastExecution | None = Field(None, description="The latest that you may see. Never a draft's.")
    has_draft: bool = Field(False, description="It has unpublished changes. Only operators are told.")


class FlowListItem(BriefFlowListItem, FlowResponse):
    pass


class FlowVersionResponse(ResponseModel):
    version: int
    name: str
    description: str
    flow_data: dict[str, Any]
    created_by: Username
    created_at: datetime
    authors: Names = Field(description="If it was published from a draft, those who wrote that.")
    approved_by: OptionalText
    note: str
    failed_tests: Names = Field(description="The tests in spite of which it was published.")
    restores: int | None = Field(description="For a rollback, the version that it went back to.")


class QuestionResponse(ResponseModel):
    wait_id: UUID
    kind: str = Field(description="`input`, `approval`, or `budget` for a used-up budget, which nobody answers.")
    execution_id: UUID = Field(description="The execution that asks, which may be a child.")
    root_id: UUID
    flow_name: str
    is_draft: bool = Field(description="It is asked by an execution of a draft.")
    triggered_by: str
    node_id: str
    prompt: str
    fields: list[dict[str, Any]]
    details: dict[str, Any]
    role: str | None
    assignees: list[str] | None = Field(description="If not null, only these may act.")
    not_by: list[str] = Field(description="These may not act.")
    can_answer: bool
    problem: str | None = Field(description="Why nobody can act on it now, or why acting on it would be in vain.")
    created_at: datetime
    expires_at: datetime | None


class UsageResponse(ResponseModel):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    cost_usd: float | None = Field(description="At list prices. Null if the price of any call is unknown.")
    known_cost_usd: float = Field(description="Of the calls whose price is known.")
    unpriced_calls: int


class FlowCost(ResponseModel):
    flow_id: UUID
    since: datetime
    executions: int
    usage: UsageResponse
    nodes: dict[str, UsageResponse] = Field(description="Those that used a model, the dearest first.")


class ReplayLink(ResponseModel):
    """A retry or a fork of an execution."""

    id: UUID
    origin_kind: Literal["retry", "fork"]
    origin_seq: int
    status: ExecutionStatus


class ExecutionSummary(ResponseModel):
    id: UUID
    flow_id: UUID | None
    flow_name: str
    flow_version: int | None = Field(description="Null for a draft, a file or a graph in place.")
    is_draft: bool = Field(description="It runs its flow's draft, or is a descendant of an execution that does.")
    title: str = Field(description="Made by its flow's `title`. Empty if there is none, or if it is withheld.")
    status: ExecutionStatus
    failed_items: int = Field(description="How many items failed in Maps that went on past them.")
    error: str | None
    error_code: str | None
    waiting: list[QuestionResponse]
    is_agent_run: bool = Field(description="It runs an agent that was asked outside any flow, and has that run's id.")
    parent_id: UUID | None
    root_id: UUID
    origin_id: UUID | None = Field(description="The execution that it is a retry or a fork of.")
    origin_kind: Annotated[Literal["retry", "fork"] | None, BeforeValidator(lambda kind: kind or None)]
    origin_seq: int | None = Field(description="The origin's event that it was to go on from.")
    usage: UsageResponse = Field(description="Its children's included.")
    triggered_by: str
    trigger_id: UUID | None = Field(description="The trigger that started it, which may have been deleted since.")
    trigger_name: str
    request_id: str
    correlation_id: str
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None
    withheld: bool = Field(description="You may see how it goes, but not its input, state, output or errors.")


class ExecutionResponse(ExecutionSummary):
    seq: int = Field(description="The last event that this takes in.")
    input: dict[str, Any]
    state: dict[str, Any]
    output: dict[str, Any] | None
    node_states: dict[str, dict[str, Any]]
    execution_queue: list[str]
    current_node_id: str | None
    missing_node_types: list[str] = Field(description="It, or another of its family, waits for a worker with these.")


class ExecutionDetail(ExecutionResponse):
    flow_snapshot: Any
    untrusted: list[str] = Field(description="The untrusted things that its family has taken in. Empty if withheld.")
    derived: list[ReplayLink] = Field(description="Its latest 100 retries and forks, of those that you may see.")


class StateAtEvent(ResponseModel):
    """An execution as it stood just after one event."""

    seq: int
    status: ExecutionStatus
    state: dict[str, Any]
    node_states: dict[str, dict[str, Any]]
    step_input: dict[str, Any] | None = Field(description="At a `node_started`, the keys of state that the node reads.")


class EventResponse(ResponseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    event: str
    data: dict[str, Any]
    seq: int
    at: datetime
    left_out: list[str] = Field(default_factory=list, description="The keys of `data` that `detail=brief` left out.")
