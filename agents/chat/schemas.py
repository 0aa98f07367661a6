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
    wait_id: UUID | None = Field(
        None, description="For a pinned flow, a waiting question. `content` is then its answer, and starts nothing."
    )
    if_unfinished: Literal["start", "refuse"] = Field(
        "start", description="What to do if an earlier execution of the pinned flow has not ended."
    )


class ConversationResponse(ResponseModel):
    id: UUID
    title: str
    flow_id: UUID | None
    agent: str | None
    connection: str | None
    created_at: datetime


class ClosedQuestion(ResponseModel):
    wait_id: UUID
    kind: str = Field(description="`input` or `approval`.")
    node_id: str
    prompt: str
    fields: list[dict[str, Any]]
    answer: dict[str, Any] | None = Field(description="Null if it expired, or its execution ended first.")
    answered_by: str | None
    closed_at: datetime


class StartedExecution(ResponseModel):
    id: UUID
    flow_name: str
    status: ExecutionStatus
    node_states: dict[str, dict[str, Any]]
    labels: dict[str, str] = Field({}, description="Each node's label by its id, in the order of the edges.")
    waiting: list[QuestionResponse]
    closed_questions: list[ClosedQuestion] = Field([], description="The last 100 that no longer wait, oldest first.")
    output: dict[str, Any] | None
    error: str | None


class MessageResponse(ResponseModel):
    id: UUID
    role: Literal["user", "assistant"]
    content: str
    partial: str = Field("", description="The text that had streamed, if the reply has not completed.")
    status: ExecutionStatus = Field(description="That of the run or the pinned flow that writes it.")
    error: str | None = None
    run: RunResponse | None = None
    waiting: list[QuestionResponse] = Field([], description="What its run waits for.")
    executions: list[StartedExecution] = Field([], description="Those that it started, as they stand now.")
    created_at: datetime


class ConversationDetail(ConversationResponse):
    messages: list[MessageResponse] = Field(description="The last 100, oldest first.")
