from django.conf import settings
from django.db import models

from qadra.core.db import JSONText
from qadra.core.encryption import Ciphertext
from qadra.core.models import Record, Tenant


class RunStatus(models.TextChoices):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Run(Record):
    """One call of an agent, which is one attempt of a step of an execution. It never holds the question."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="runs", db_index=False)
    agent = models.CharField(max_length=64)
    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.RUNNING)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    question_length = models.PositiveIntegerField()

    outcome = JSONText(default=dict)
    trace = JSONText(default=list, help_text="Copied from the journal at its end, so as to outlive the execution.")
    usage = JSONText(default=dict)
    error = models.TextField(blank=True)
    error_code = models.TextField(blank=True)

    journal_id = models.UUIDField(null=True, help_text="The execution that runs it. Null if it is older than that.")
    node_id = models.TextField(blank=True)
    visit = models.PositiveIntegerField(default=1)
    attempt = models.PositiveIntegerField(default=1)
    first_seq = models.PositiveIntegerField(default=0, help_text="No event of its step comes before this one.")

    asked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False)
    triggered_by = models.TextField()
    execution_id = models.UUIDField(null=True, help_text="The execution of a flow whose Agent node asked.")
    request_id = models.TextField()
    correlation_id = models.TextField()
    completed_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "agent_runs"
        indexes = [
            models.Index(fields=["tenant", "-created_at"], name="runs_of_tenant"),
            models.Index(fields=["asked_by", "-created_at"], name="runs_of_user"),
            models.Index(fields=["execution_id"], name="runs_of_execution"),
            models.Index(fields=["journal_id"], condition=models.Q(completed_at=None), name="runs_in_progress"),
        ]

    def __str__(self) -> str:
        return f"{self.agent} ({str(self.id)[:8]})"

    @property
    def duration_ms(self) -> int | None:
        return round((self.completed_at - self.created_at).total_seconds() * 1000) if self.completed_at else None


class RunKey(models.Model):
    """The key to what a directly asked run needs in order to resume. It is deleted when the run's execution ends."""

    execution = models.OneToOneField("flows.Execution", models.CASCADE, primary_key=True, related_name="+")
    key = Ciphertext()

    class Meta:
        db_table = "agent_run_keys"
        verbose_name = "key of the run"

    def __str__(self) -> str:
        return str(self.pk)
