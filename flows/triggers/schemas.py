from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Literal, Self
from uuid import UUID

from django.conf import settings
from django.db.models import OuterRef, Subquery
from pydantic import ConfigDict, Field

from flows.triggers import access, cron
from flows.triggers.models import Firing, FiringOutcome, Trigger
from qadra.core.schemas import ResponseModel, StrictRequestModel

UPCOMING_TICKS = 3


class TriggerChanges(StrictRequestModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(str_strip_whitespace=True)

    name: str = Field("", min_length=1, max_length=100)
    is_active: bool = True
    run_as: str = Field("", max_length=150, description="The member who starts the executions. By default, you.")
    input: dict[str, Any] | None = Field(
        None, description="The flow's input, with templates. By default a webhook's body, or else nothing."
    )
    condition: str = Field("", max_length=2000, description="An expression. Nothing starts unless it is true.")
    key: str = Field(
        "", max_length=2000, description="A template. Nothing starts while an execution with this key is unfinished."
    )

    cron: str = Field(
        "", max_length=200, description="Minute, hour, day of month, month and day of week, as in 30 9 * * mon-fri."
    )
    timezone: str = Field("UTC", max_length=100, description="Such as Europe/Berlin. By default, UTC.")
    missed: Literal["latest", "skip"] = Field(
        "latest", description="Of the ticks that pass while no worker runs, start the latest or skip them all."
    )

    auth: Literal["secret", "hmac"] = Field(
        "secret", description="The sender shows the secret itself, or signs the body with it by HMAC-SHA256."
    )
    header: str = Field(
        "",
        pattern=r"^[A-Za-z0-9-]{0,100}$",
        description="By default, Authorization for a secret and X-Hub-Signature-256 for a signature.",
    )
    delivery_id: str = Field(
        "",
        max_length=2000,
        description="A template that is the same for a redelivery. By default, the sender's own id, from a header.",
    )
    secret: str = Field(
        "",
        pattern=r"^[!-~]*$",
        min_length=16,
        max_length=200,
        description="For a sender that issues its own. By default, Qadra makes one.",
    )


class NewTrigger(TriggerChanges):
    name: str = Field(min_length=1, max_length=100)
    kind: Literal["schedule", "webhook"]


ONLY_FOR = {"schedule": ("cron", "timezone", "missed"), "webhook": ("auth", "header", "delivery_id", "secret")}


class FiringResponse(ResponseModel):
    id: UUID
    created_at: datetime
    outcome: FiringOutcome
    message: str
    tick: datetime | None
    execution_id: UUID | None


class WebhookReceipt(FiringResponse):
    is_redelivery: bool = False


class TriggerResponse(ResponseModel):
    """The fields of the other kind of trigger are null."""

    id: UUID
    flow_id: UUID
    name: str
    kind: str = Field(description="`schedule` or `webhook`.")
    is_active: bool
    status: access.Status = Field(description="`blocked` if it is not paused, but its member cannot start the flow.")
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
    last_firing: FiringResponse | None
    created_at: datetime

    @classmethod
    def from_trigger(cls, trigger: Trigger, *, origin: str = "", secret: str | None = None) -> Self:
        """Present a trigger. `origin` is the request's base URL, which is used if QADRA_URL is not set."""
        return cls._build(trigger, trigger.firings.order_by("-created_at").first(), origin, secret)

    @classmethod
    def from_triggers(cls, triggers: Sequence[Trigger], *, origin: str = "") -> list[Self]:
        latest = Firing.objects.filter(trigger=OuterRef("pk")).order_by("-created_at").values("pk")[:1]
        ids = Trigger.objects.filter(pk__in=[row.pk for row in triggers]).annotate(last=Subquery(latest)).values("last")
        last = {firing.trigger_id: firing for firing in Firing.objects.filter(pk__in=ids)}
        return [cls._build(trigger, last.get(trigger.id), origin, None) for trigger in triggers]

    @classmethod
    def _build(cls, trigger: Trigger, last: Firing | None, origin: str, secret: str | None) -> Self:
        shared = ("id", "flow_id", "name", "kind", "is_active", "run_as", "input", "condition", "key", "created_at")
        fields = {name: getattr(trigger, name) for name in (*shared, *ONLY_FOR[trigger.kind])} | {"secret": secret}
        fields["status"], fields["blocked_because"] = access.status(trigger)
        if trigger.kind == "webhook":
            fields["url"] = f"{settings.QADRA_URL or origin.rstrip('/')}/hooks/{trigger.id}"
        elif first := trigger.next_tick:
            later = cron.ticks(trigger.cron, trigger.timezone, after=first)
            fields["next_ticks"] = [first, *islice(later, UPCOMING_TICKS - 1)]
        else:
            fields["next_ticks"] = []
        return cls(**fields, last_firing=FiringResponse.model_validate(last) if last else None)
