from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import ConfigDict, Field

from flows.status import ExecutionStatus
from flows.triggers import access
from flows.triggers.mailbox.kind import INBOX
from flows.triggers.models import FiringOutcome
from qadra.core.schemas import ResponseModel, StrictRequestModel

RECENT_RUNS = 10
MAX_REPLY_SECONDS = 120


class TriggerChanges(StrictRequestModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(str_strip_whitespace=True)

    name: str = Field("", min_length=1, max_length=100)
    is_active: bool = True
    run_as: str = Field("", max_length=150, description="The member who starts the executions. By default, you.")
    input: dict[str, Any] | None = Field(
        None, description="The flow's input, with templates. By default a webhook's body, or the mail."
    )
    condition: str = Field("", max_length=2000, description="An expression. Nothing starts unless it is true.")
    key: str = Field(
        "", max_length=2000, description="A template. Nothing starts while an execution with this key is unfinished."
    )

    cron: str = Field(
        "",
        max_length=200,
        description="Minute, hour, day of month, month and day of week, as in 30 9 * * mon-fri. Or @daily and its kin.",
    )
    timezone: str = Field("UTC", max_length=100, description="Such as Europe/Berlin. By default, UTC.")
    missed: Literal["latest", "skip"] = Field(
        "latest", description="Of the ticks that pass while no worker runs, start the latest or skip them all."
    )

    auth: Literal["secret", "hmac", "stripe", "slack", "shopify", "standard"] = Field(
        "secret",
        description="The sender shows the secret itself (secret), signs the body with it by HMAC-SHA256 (hmac), or "
        "signs as one of stripe, slack, shopify and standard (Standard Webhooks).",
    )
    header: str = Field(
        "",
        pattern=r"^[A-Za-z0-9-]{0,100}$",
        description="By default, Authorization for a secret and X-Hub-Signature-256 for a signature.",
    )
    delivery_id: str = Field(
        "",
        max_length=2000,
        description="A template that is the same for a redelivery. By default, the sender's own id.",
    )
    secret: str = Field(
        "",
        pattern=r"^[!-~]*$",
        min_length=16,
        max_length=200,
        description="For a sender that issues its own, as Stripe, Slack and Shopify do. For others, Qadra makes one.",
    )
    reply_seconds: float = Field(
        0, ge=0, le=MAX_REPLY_SECONDS, description="Wait this long to reply with the flow's output. 0 does not wait."
    )

    connection: str = Field("", max_length=64, description="The name of the IMAP connection to read.")
    folder: str = Field(
        INBOX,
        min_length=1,
        max_length=500,
        pattern=r"^[^\x00-\x1f]*$",
        description="The folder to read. By default, INBOX.",
    )
    poll_seconds: int = Field(30, ge=1, le=86_400, description="How often to look for new mail. By default, 30.")

    trusted_source: bool = Field(
        False, description="What it brings in does not make an execution untrusted. Only an admin may set this."
    )


class NewTrigger(TriggerChanges):
    name: str = Field(min_length=1, max_length=100)
    kind: Literal["schedule", "webhook", "mailbox"]
    include_existing: bool = Field(False, description="Also start the flow for the mail that the folder holds already.")


FIELDS_OF = {
    "schedule": ("cron", "timezone", "missed"),
    "webhook": ("auth", "header", "delivery_id", "secret", "reply_seconds", "trusted_source"),
    "mailbox": ("connection", "folder", "poll_seconds", "include_existing", "trusted_source"),
}
"""The fields that only some kinds of trigger have."""


def foreign_fields(kind: str) -> set[str]:
    return {name for names in FIELDS_OF.values() for name in names}.difference(FIELDS_OF[kind])


class FiredExecution(ResponseModel):
    """How an execution that a trigger started stands now."""

    status: ExecutionStatus
    title: str
    failed_items: int
    error: str | None
    completed_at: datetime | None
    withheld: bool = Field(False, description="Its title and the cause of its failure are not for you to see.")


class BaseFiring(ResponseModel):
    id: UUID
    created_at: datetime
    outcome: FiringOutcome
    message: str
    tick: datetime | None
    execution_id: UUID | None


class FiringResponse(BaseFiring):
    execution: FiredExecution | None = Field(description="Null if it started none, or if that has been deleted.")


class WebhookReceipt(BaseFiring):
    """What a webhook's caller gets. They are no member, so it says nothing of the execution but its id."""

    is_redelivery: bool = False


class TriggerResponse(ResponseModel):
    """The fields of the other kinds of trigger are null."""

    id: UUID
    flow_id: UUID
    name: str
    kind: str = Field(description="`schedule`, `webhook` or `mailbox`.")
    is_active: bool
    status: access.Status = Field(description="`blocked` if it is not paused, but cannot start the flow.")
    blocked_because: str | None
    run_as: str | None = Field(description="Null once the member has been removed.")
    input: dict[str, Any] | None
    condition: str
    key: str
    cron: str | None = None
    timezone: str | None = None
    missed: str | None = None
    next_ticks: list[datetime] | None = None
    url: str | None = None
    auth: str | None = None
    header: str | None = None
    delivery_id: str | None = None
    secret: str | None = Field(None, description="Only in the reply to the request that set it.")
    reply_seconds: float | None = None
    connection: str | None = Field(None, description="Also null once the connection has been removed.")
    folder: str | None = None
    poll_seconds: int | None = None
    trusted_source: bool | None = None
    last_firing: FiringResponse | None
    failures_in_a_row: int = Field(
        description=f"How many of its latest runs failed or could not start, up to {RECENT_RUNS}."
    )
    created_at: datetime
