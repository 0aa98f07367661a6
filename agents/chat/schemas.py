"""Conversations as the API takes and shows them."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import AliasChoices, Field

from agents.asking import MessageText
from agents.runs.schemas import RunResponse
from flows.services.schemas import QuestionResponse
from flows.status import ExecutionStatus
from qadra.core.schemas import ResponseModel, StrictRequestModel


class NewConversation(StrictRequestModel):
    title: str = Field("", max_length=200, description="By default, the start of the first message.")
    flow_id: UUID | None = Field(
        None,
        validation_alias=AliasChoices("flow_id", "flow"),
        description="Each message then runs this flow, and its `output.answer` is the reply.",
    )
    agent: str | None = Field(None, max_length=64, description="Each message then asks this agent.")
    connection: str | None = Field(None, max_length=64, description="The agent's database.")


class NewMessage(StrictRequestModel):
    content: MessageText
    input: dict[str, Any] = Field({}, description="For a pinned flow, its other Start inputs.")


class ConversationResponse(ResponseModel):
    id: UUID
    title: str
    flow_id: UUID | None
    agent: str | None
    connection: str | None
    created_at: datetime


class StartedExecution(ResponseModel):
    id: UUID
    flow_name: str
    status: ExecutionStatus
    node_states: dict[str, dict[str, Any]]
    waiting: list[QuestionResponse]
    output: dict[str, Any] | None
    error: str | None


class MessageResponse(ResponseModel):
    id: UUID
    role: Literal["user", "assistant"]
    content: str
    status: ExecutionStatus = Field(description="That of the run or the pinned flow that writes it.")
    error: str | None = None
    run: RunResponse | None = None
    executions: list[StartedExecution] = Field([], description="Those that it started, as they stand now.")
    created_at: datetime


class ConversationDetail(ConversationResponse):
    messages: list[MessageResponse] = Field(description="The last 100, oldest first.")
