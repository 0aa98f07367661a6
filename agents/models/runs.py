from django.conf import settings
from django.db import models

from qadra.core.db import JSONText
from qadra.core.models import Record, Tenant


class RunStatus(models.TextChoices):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Run(Record):
    """One call of an agent. It never holds the question."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="runs", db_index=False)
    agent = models.CharField(max_length=64)
    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.RUNNING)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    question_length = models.PositiveIntegerField()

    outcome = JSONText(default=dict)
    trace = JSONText(default=list)
    usage = JSONText(default=dict)
    error = models.TextField(blank=True)
    error_code = models.TextField(blank=True)
    provenance = JSONText(db_column="drew_on", default=dict, help_text="What a viewer must be allowed to read.")
    is_private = models.BooleanField(default=False, help_text="Its contents are for whoever asked, and nobody else.")

    asked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False)
    triggered_by = models.TextField()
    execution_id = models.UUIDField(null=True)
    request_id = models.TextField()
    correlation_id = models.TextField()
    alive_at = models.DateTimeField(help_text="When its process last saved it.")
    completed_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "agent_runs"
        indexes = [
            models.Index(fields=["tenant", "-created_at"], name="runs_of_tenant"),
            models.Index(fields=["asked_by", "-created_at"], name="runs_of_user"),
            models.Index(fields=["execution_id"], name="runs_of_execution"),
            models.Index(fields=["alive_at"], condition=models.Q(completed_at=None), name="runs_unfinished"),
        ]

    def __str__(self) -> str:
        return f"{self.agent} ({str(self.id)[:8]})"

    @property
    def duration_ms(self) -> int | None:
        return round((self.completed_at - self.created_at).total_seconds() * 1000) if self.completed_at else None
