from django.db import models
from django.utils.timezone import now

from flows.models import Execution, Flow
from qadra.core.db import JSONText
from qadra.core.encryption import Ciphertext
from qadra.core.models import Member, Record


class Trigger(Record):
    """Starts a flow on a schedule, or when a webhook calls. Lock its flow's row before changing or firing it."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="triggers", db_index=False)
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=16, choices=[("schedule", "schedule"), ("webhook", "webhook")])
    is_active = models.BooleanField(default=True)
    member = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+", verbose_name="runs as")
    roles = JSONText(default=list, help_text="It runs with those of these that its member still holds.")
    input = JSONText(null=True)
    condition = models.TextField(blank=True)
    key = models.TextField(blank=True)
    saved_at = models.DateTimeField(default=now, help_text="Whoever edits the flow after this is a requester.")

    cron = models.TextField(blank=True)
    timezone = models.TextField()
    missed = models.CharField(max_length=16)
    next_tick = models.DateTimeField(null=True)

    auth = models.CharField(max_length=16)
    header = models.TextField(blank=True)
    delivery_id = models.TextField(blank=True)
    secret = Ciphertext(blank=True, editable=False)

    class Meta:
        db_table = "triggers"
        constraints = [models.UniqueConstraint(fields=["flow", "name"], name="trigger_name_per_flow")]
        indexes = [models.Index(fields=["next_tick"], condition=models.Q(next_tick__isnull=False), name="triggers_due")]

    def __str__(self) -> str:
        return self.name

    @property
    def run_as(self) -> str | None:
        return self.member.user.username if self.member else None


class FiringOutcome(models.TextChoices):
    STARTED = "started"
    SKIPPED = "skipped"
    IGNORED = "ignored"
    MISSED = "missed"
    FAILED = "failed"


class Firing(Record):
    """What came of one tick or one delivery."""

    # It outlives its trigger, so that the key of an unfinished execution stays taken.
    trigger = models.ForeignKey(Trigger, models.SET_NULL, null=True, related_name="firings", db_index=False)
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", db_index=False)
    outcome = models.CharField(max_length=16, choices=FiringOutcome)
    message = models.TextField(blank=True)
    tick = models.DateTimeField(null=True)
    execution = models.ForeignKey(Execution, models.SET_NULL, null=True, related_name="+")
    key_digest = models.CharField(max_length=64, blank=True)
    delivery_digest = models.CharField(max_length=64, null=True)  # noqa: DJ001 - nulls escape the unique index

    class Meta:
        db_table = "trigger_firings"
        constraints = [models.UniqueConstraint(fields=["trigger", "delivery_digest"], name="delivery_once_per_trigger")]
        indexes = [
            models.Index(fields=["trigger", "-created_at"], name="firings_of_trigger"),
            models.Index(fields=["flow", "key_digest"], name="firings_by_key"),
        ]

    def __str__(self) -> str:
        return f"{self.outcome} at {self.created_at:%Y-%m-%d %H:%M:%S} UTC"
