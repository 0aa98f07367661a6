"""Conversations as the API takes and shows them."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import AliasChoices, ConfigDict, Field

from agents.asking import Said
from agents.runs.schemas import RunView
from flows.services.schemas import QuestionView
from flows.status import Status
from qadra.core.schemas import Given, Shown


class NewConversation(Given):
    model_config = ConfigDict(extra="forbid")

    title: str = Field("", max_length=200, description="By default, the start of the first message.")
    flow_id: UUID | None = Field(
        None,
        validation_alias=AliasChoices("flow_id", "flow"),
        description="Each message then runs this flow, and its `output.answer` is the reply.",
    )
    agent: str | None = Field(None, max_length=64, description="Each message then asks this agent.")
    connection: str | None = Field(None, max_length=64, description="The agent's database.")


class NewMessage(Given):
    model_config = ConfigDict(extra="forbid")

    content: Said
    input: dict[str, Any] = Field({}, description="For a pinned flow, its other Start inputs.")


class ConversationView(Shown):
    id: UUID
    title: str
    flow_id: UUID | None
    agent: str | None
    connection: str | None
    created_at: datetime


class StartedExecution(Shown):
    id: UUID
    flow_name: str
    status: Status
    node_states: dict[str, dict[str, Any]]
    waiting: list[QuestionView]
    output: dict[str, Any] | None
    error: str | None


class MessageView(Shown):
    id: UUID
    role: Literal["user", "assistant"]
    content: str
    status: Status = Field(description="That of the run or the pinned flow that writes it.")
    error: str | None = None
    run: RunView | None = None
    executions: list[StartedExecution] = Field([], description="Those that it started, as they stand now.")
    created_at: datetime


class WholeConversation(ConversationView):
    messages: list[MessageView] = Field(description="The last 100, oldest first.")
