"""Runs as the API and `--json` show them."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from agents.models.runs import RunStatus
from flows.services.schemas import UsageResponse
from qadra.core.schemas import ResponseModel


class TraceStep(ResponseModel):
    name: str
    kind: Literal["model", "tool", "agent"]
    status: RunStatus = RunStatus.RUNNING
    started_at: datetime
    duration_ms: int | None = None
    tool: str | None = None
    target: str | None = None
    run_id: UUID | None = Field(None, description="The child run.")
    usage: UsageResponse | None = None
    input: Any = None
    output: Any = Field(None, description="The start of it, if it is long.")
    error: str | None = None
    note: str | None = Field(None, description="Says so if earlier results were shortened for this turn.")


class CitedSource(ResponseModel):
    number: int = Field(description="The answer cites it as [number].")
    document_id: UUID | None = Field(description="Null for a triple.")
    source: str
    title: str
    page: int | None
    text: str
    score: float | None


class RequestedApproval(ResponseModel):
    """An approval that an agent asked for. Read the approval to learn whether its action has been taken."""

    id: UUID
    tool: str
    target: str


class AgentAnswer(ResponseModel):
    answer: str | None = None
    answered: bool = Field(False, description="False if the agent failed, found nothing, or said it cannot answer.")
    sources: list[CitedSource] = []
    connection: str | None = None
    sql: str | None = None
    columns: list[str] = []
    rows: list[Any] = []
    truncated: bool = Field(False, description="The query had more rows than the limit.")


class Finding(AgentAnswer):
    agent: str
    run_id: UUID
    status: RunStatus
    error: str | None


class RunResult(AgentAnswer):
    findings: list[Finding] = []
    approvals: list[RequestedApproval] = []
    executions: list[UUID] = Field([], description="Of the flows that it started.")


class RunResponse(RunResult):
    id: UUID
    agent: str
    status: RunStatus
    error: str | None
    error_code: str | None
    waits_for_budget: str | None = Field(None, description="Why it waits, if a budget is used up.")
    trace: list[TraceStep]
    usage: UsageResponse = Field(description="Its children's included.")
    question_length: int
    parent_id: UUID | None
    execution_id: UUID | None = Field(description="The execution whose Agent node asked.")
    triggered_by: str
    request_id: str
    correlation_id: str
    created_at: datetime
    completed_at: datetime | None
    duration_ms: int | None
    withheld: bool = Field(description="You may see how it went, but not what it read, wrote or answered.")


class StepError(ResponseModel):
    step: str
    error: str


class Evaluation(ResponseModel):
    run_id: UUID
    status: RunStatus
    passed: bool = Field(description="It completed, with every critical step and no error.")
    critical_steps: list[str]
    missing_steps: list[str]
    errors: list[StepError]
