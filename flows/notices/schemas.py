from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import AliasPath, ConfigDict, Field

from qadra.connections.chat_formats import FormatName
from qadra.core.schemas import ResponseModel, StrictRequestModel

Format = Literal["", "json", FormatName]
Topics = list[Literal["waiting", "failure"]]


class HookChanges(StrictRequestModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(str_strip_whitespace=True)

    url: str = Field("", max_length=2000, description="It is stored encrypted, and never shown again.")
    role: str = Field("", max_length=64, description="Only what is put to this role. By default, everything.")
    with_text: bool = Field(False, description="Send what is asked too, not only a link. It needs a role.")
    format: Format = Field("", description="A chat service's, or Qadra's own JSON. By default, what the URL suggests.")
    on: Topics = Field(["waiting"], min_length=1, description="What it is told of. By default, only what waits.")


class NewHook(HookChanges):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    url: str = Field(max_length=2000, description="It is stored encrypted, and never shown again.")


class HookResponse(ResponseModel):
    id: UUID
    name: str
    host: str
    role: str
    with_text: bool
    format: Format
    on: Topics
    created_at: datetime


class AddedHook(HookResponse):
    signing_secret: str = ""


class DeliveryResponse(ResponseModel):
    id: UUID
    event: Literal["waiting", "reminder", "failure"] = Field(validation_alias=AliasPath("notice", "event"))
    wait_id: UUID = Field(
        validation_alias=AliasPath("notice", "subject_id"),
        description="The id of what waits, or of the execution or the trigger that failed.",
    )
    digest_id: UUID | None = Field(description="If it is part of a digest, the delivery that carries that.")
    channel: Literal["email", "webhook"]
    recipient: str
    status: Literal["pending", "sent", "failed", "dropped"]
    attempts: int
    next_attempt_at: datetime | None = Field(validation_alias="due")
    error: str
    created_at: datetime
