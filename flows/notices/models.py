from uuid import UUID

from django.conf import settings
from django.db import models

from qadra.core.db import JSONText
from qadra.core.encryption import Ciphertext
from qadra.core.models import Record, Tenant


class HookFormat(models.TextChoices):
    FROM_URL = "", "As its URL suggests"
    JSON = "json", "Qadra's own JSON"
    SLACK = "slack"
    TEAMS = "teams"
    GOOGLE_CHAT = "google_chat"
    DISCORD = "discord"


class Topic(models.TextChoices):
    """What a webhook can be told of."""

    WAITING = "waiting", "Something waits for a person"
    FAILURE = "failure", "A flow fails"


def default_topics() -> list[str]:
    return [Topic.WAITING.value]


class Hook(Record):
    """An outgoing webhook. Its URL is often a credential, so only `host` is ever shown."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    name = models.SlugField(max_length=64, db_index=False)
    host = models.TextField(editable=False)
    url = Ciphertext(editable=False)
    secret = Ciphertext(editable=False)
    role = models.CharField(max_length=64, blank=True, help_text="Only what is put to this role. Empty: everything.")
    with_text = models.BooleanField(
        default=False, help_text="Send what is asked too, not only a link. For a place that only the role can read."
    )
    format = models.CharField(max_length=16, choices=HookFormat, blank=True, default="", db_default="")
    on = JSONText("told when", default=default_topics)

    class Meta:
        db_table = "notice_hooks"
        verbose_name = "outgoing webhook"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="hook_name_per_tenant")]

    def __str__(self) -> str:
        return self.name


class NoticeEvent(models.TextChoices):
    WAITING = "waiting"
    REMINDER = "reminder"
    FAILURE = "failure"


class FailureKind(models.TextChoices):
    EXECUTION = "execution"
    ITEMS = "items"
    TRIGGER = "trigger"


class Notice(Record):
    """A record that an item of the inbox began to wait or still waits, or that a flow failed."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    event = models.CharField(max_length=16, choices=NoticeEvent, default="waiting", db_default="waiting")
    kind = models.CharField(max_length=16, help_text="That of the inbox's item, or a `FailureKind`.")
    about_id = models.UUIDField(null=True, help_text="A reminder's question, or the execution or trigger that failed.")
    flow_id = models.UUIDField(null=True, help_text="The flow that failed, which may have been deleted.")
    summary = models.TextField(blank=True, default="", db_default="", help_text="Of a failure. It quotes no data.")
    title = models.TextField(help_text="The flow or the tool. It holds nothing from an execution's contents.")
    text = models.TextField(help_text="Only for those who can act, or who may read a trigger's log.")
    role = models.TextField(blank=True)
    starter = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    root_id = models.UUIDField(null=True, db_index=True)
    expires_at = models.DateTimeField(null=True)
    is_addressed = models.BooleanField(default=False)
    people = JSONText(default=list, help_text="The names of those who could act when it was addressed.")

    class Meta:
        db_table = "notices"
        indexes = [
            models.Index(fields=["event", "created_at"], condition=models.Q(is_addressed=False), name="notices_new")
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def subject_id(self) -> UUID:
        """The id of what it is about. The first notice of an inbox's item has that item's id."""
        return self.about_id or self.id


class DeliveryStatus(models.TextChoices):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"
    DROPPED = "dropped"


class Delivery(Record):
    """One notice on its way to one user's email, or to one hook. With neither, it had nobody to go to."""

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="deliveries")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    hook = models.ForeignKey(Hook, models.CASCADE, null=True, related_name="+")
    status = models.CharField(max_length=16, choices=DeliveryStatus, default=DeliveryStatus.PENDING)
    attempts = models.PositiveIntegerField(default=0)
    due = models.DateTimeField("next attempt", null=True)
    error = models.TextField(blank=True)
    digest = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="gathered", help_text="The delivery whose message carries it."
    )
    series = models.TextField(blank=True, default="", db_default="", help_text="The messages that it counts among.")
    planned_at = models.DateTimeField(null=True, help_text="When a message of a series was first due.")

    class Meta:
        db_table = "notice_deliveries"
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(fields=["due"], condition=models.Q(due__isnull=False), name="deliveries_due"),
            models.Index(
                fields=["series", "planned_at"],
                condition=models.Q(planned_at__isnull=False),
                name="deliveries_in_series",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.channel} to {self.recipient}"

    @property
    def channel(self) -> str:
        return "webhook" if self.hook_id else "email"

    @property
    def recipient(self) -> str:
        return str(self.hook or self.user or "nobody")
