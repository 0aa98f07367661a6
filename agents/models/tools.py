from django.db import models

from qadra.core.actors import APPROVER
from qadra.core.db import JSONText
from qadra.core.models import Connection, Record, Tenant


class ToolRule(Record):
    """What a tenant's admin has decided about a tool. Without a rule, the tool's own defaults hold."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    tool = models.CharField(max_length=200)
    enabled = models.BooleanField(default=True)
    risky = models.BooleanField("needs approval")
    approval_when = models.TextField(
        blank=True,
        default="",
        db_default="",
        help_text="An expression that says which calls need approval.",
    )
    approver_role = models.TextField(default=APPROVER, db_default=APPROVER, help_text="Who must approve a call.")
    approvals = models.PositiveSmallIntegerField(default=1, db_default=1, help_text="How many of them must.")
    read_only = models.BooleanField(
        default=False, db_default=False, help_text="An admin says that the tool changes nothing."
    )
    trusted_source = models.BooleanField(
        default=False, db_default=False, help_text="What it gives does not make an execution untrusted."
    )
    agents = JSONText(default=list, blank=True)
    roles = JSONText(default=list, blank=True)
    assistant_files_and_stops = models.BooleanField(
        default=False, help_text="The assistant only files a request for this tool, and does not wait for it."
    )

    class Meta:
        db_table = "tool_rules"
        verbose_name = "tool policy"
        verbose_name_plural = "tool policy"
        constraints = [models.UniqueConstraint(fields=["tenant", "tool"], name="one_rule_per_tool")]

    def __str__(self) -> str:
        return self.tool


class AllowedTarget(Record):
    """An entry in a tool's allowlist. Only the system administrator writes these."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    tool = models.CharField(max_length=200)
    name = models.CharField(max_length=200, help_text="What callers give as the target.")
    value = models.TextField(blank=True, help_text="What it stands for: a path, a query… By default, the name.")
    connection = models.ForeignKey(Connection, models.CASCADE, null=True, blank=True, related_name="+")

    class Meta:
        db_table = "tool_targets"
        constraints = [models.UniqueConstraint(fields=["tenant", "tool", "name"], name="target_once_per_tool")]

    def __str__(self) -> str:
        return f"{self.tool} on {self.name}"


class ToolCall(Record):
    """The trace of one call. Arguments and results are left out, as they can hold what a member asked."""

    class Outcome(models.TextChoices):
        OK = "ok", "OK"
        REFUSED = "refused"
        FAILED = "failed"
        UNKNOWN = "unknown"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    called_by = models.TextField()
    agent = models.TextField(blank=True)
    tool = models.TextField()
    target = models.TextField(blank=True)
    outcome = models.CharField(max_length=16, choices=Outcome)
    code = models.TextField(blank=True)
    error = models.TextField(
        blank=True, help_text="Empty if an agent or a flow made the call: see its run or execution."
    )
    duration_ms = models.PositiveIntegerField()
    approval_id = models.UUIDField(null=True)
    execution_id = models.UUIDField(null=True)
    run_id = models.UUIDField(null=True)
    request_id = models.TextField()
    correlation_id = models.TextField()

    class Meta:
        db_table = "tool_calls"
        indexes = [models.Index(fields=["tenant", "-created_at"], name="tool_calls_newest")]

    def __str__(self) -> str:
        return f"{self.tool}: {self.outcome}"
