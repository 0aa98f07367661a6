from django.db import models
from django.utils.timezone import now

from flows.models import Execution, Flow
from qadra.core.db import JSONText
from qadra.core.encryption import Ciphertext
from qadra.core.models import Connection, Member, Record

KINDS = ("schedule", "webhook", "mailbox")


class Trigger(Record):
    """Starts a flow at a tick, a webhook's call or a mail. Lock its flow's row before changing or firing it."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="triggers", db_index=False)
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=16, choices=[(kind, kind) for kind in KINDS])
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
    reply_seconds = models.FloatField(default=0, db_default=0)

    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, related_name="+")
    folder = models.TextField(blank=True, db_default="")
    poll_seconds = models.PositiveIntegerField(default=30, db_default=30)

    trusted_source = models.BooleanField(default=False, db_default=False)

    class Meta:
        db_table = "triggers"
        constraints = [models.UniqueConstraint(fields=["flow", "name"], name="trigger_name_per_flow")]
        indexes = [models.Index(fields=["next_tick"], condition=models.Q(next_tick__isnull=False), name="triggers_due")]

    def __str__(self) -> str:
        return self.name

    @property
    def run_as(self) -> str | None:
        return self.member.user.username if self.member else None

    @property
    def is_restricted(self) -> bool:
        """Whether only some roles may read its mail. Its log, which every operator reads, must then quote none."""
        return bool(self.connection and self.connection.roles)


class Mailbox(Record):
    """How far a mailbox trigger has read its folder. It is also the job of polling that folder."""

    trigger = models.OneToOneField(Trigger, models.CASCADE, related_name="mailbox")
    due = models.DateTimeField(null=True, db_index=True, help_text="Null while the trigger is paused.")
    claims = models.BigIntegerField(default=0)
    problem = models.TextField(blank=True, help_text="Why the last poll failed.")

    numbering = models.CharField(max_length=64, blank=True, help_text="The account and UIDVALIDITY of the UIDs here.")
    last_uid = models.BigIntegerField(default=0)
    downloads = models.PositiveIntegerField(default=0, help_text="How often the next message has failed to download.")
    suspect_uid = models.BigIntegerField(default=0, help_text="The end of the last batch that could not be fetched.")
    backlog_uid = models.BigIntegerField(default=0, help_text="The highest UID when this numbering was first seen.")
    since = models.DateTimeField(help_text="A message of the backlog that arrived before this starts nothing.")

    class Meta:
        db_table = "trigger_mailboxes"

    def __str__(self) -> str:
        return f"the mailbox of {self.trigger}"


class SeenMessage(models.Model):
    """A message that a mailbox trigger has passed. It is known again by this if the server renumbers the folder."""

    id = models.BigAutoField(primary_key=True)
    mailbox = models.ForeignKey(Mailbox, models.CASCADE, related_name="seen", db_index=False)
    fingerprint = models.CharField(max_length=64)
    numbering = models.CharField(max_length=64)

    class Meta:
        db_table = "trigger_seen_messages"
        indexes = [models.Index(fields=["mailbox", "fingerprint"], name="seen_by_fingerprint")]

    def __str__(self) -> str:
        return self.fingerprint


class FiringOutcome(models.TextChoices):
    STARTED = "started"
    SKIPPED = "skipped"
    IGNORED = "ignored"
    MISSED = "missed"
    FAILED = "failed"


class Firing(Record):
    """What came of one tick, call or message."""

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
