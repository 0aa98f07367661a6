from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from flows.models import Execution, Narrowed
from qadra.core.actors import APPROVER
from qadra.core.db import JSONText
from qadra.core.models import Record, Tenant


class ApprovalStatus(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CONSUMED = "consumed"


class ActionOutcome(models.TextChoices):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Approval(Record, Narrowed):
    """A request for other people's consent: to one call of a tool or, with no `tool`, to a flow going on.

    Time alone ends a request, or the wait for an outcome, so that neither depends on a worker being alive.
    Read `status` and `outcome`, which look at the clock.
    """

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="approvals", db_index=False)
    recorded_status = models.CharField(max_length=16, choices=ApprovalStatus, default=ApprovalStatus.PENDING)
    expires_at = models.DateTimeField(null=True, help_text="The last moment to decide it and, after that, to use it.")
    role = models.TextField(default=APPROVER, help_text="Who must decide.")
    approvals = models.PositiveSmallIntegerField(default=1, db_default=1, help_text="How many people must approve.")

    agent = models.TextField(blank=True)
    tool = models.TextField(blank=True)
    target = models.TextField(blank=True)
    arguments = JSONText(default=dict)
    effect = models.TextField(blank=True, help_text="What exactly would happen.")
    reason = models.TextField(blank=True)
    details = JSONText(default=dict)
    asked_because = models.TextField(
        blank=True, default="", db_default="", help_text="The tool's rule, and what untrusted things had been read."
    )

    execution = models.ForeignKey(Execution, models.SET_NULL, null=True, related_name="+")
    node_id = models.TextField(blank=True, help_text="Set if a flow asked. The id is then its question's.")

    # Names are kept as text, so that the record outlives the people in it.
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    requested_by = models.TextField()
    also_requested_by = JSONText(default=list, help_text="The others who started, retried, forked or edited the work.")
    decided_by = models.TextField(blank=True, help_text="Whose decision settled it.")
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(blank=True)
    executed_by = models.TextField(blank=True)
    executed_at = models.DateTimeField(null=True)

    recorded_outcome = models.CharField(max_length=16, choices=ActionOutcome, blank=True)
    outcome_due = models.DateTimeField(null=True, help_text="If it is still running then, its process was lost.")
    result = JSONText(null=True)
    error = models.TextField(blank=True)

    class Meta:
        db_table = "approvals"
        indexes = [
            models.Index(fields=["tenant", "-created_at"], name="approvals_newest"),
            models.Index(fields=["tenant", "recorded_status", "-created_at"], name="approvals_by_status"),
        ]

    def __str__(self) -> str:
        if not self.tool:
            return self.reason.strip().partition("\n")[0][:120] or "A sign-off"
        return f"{self.tool} on {self.target}" if self.target else self.tool

    @property
    def requesters(self) -> list[str]:
        return [self.requested_by, *self.also_requested_by]

    @property
    def status(self) -> ApprovalStatus:
        lapsed = self.recorded_status in _OPEN and self.expires_at and self.expires_at <= timezone.now()
        return ApprovalStatus.EXPIRED if lapsed else ApprovalStatus(self.recorded_status)

    @property
    def outcome(self) -> ActionOutcome | None:
        if self.recorded_outcome == ActionOutcome.RUNNING and self.outcome_due and self.outcome_due <= timezone.now():
            return ActionOutcome.UNKNOWN
        return ActionOutcome(self.recorded_outcome) if self.recorded_outcome else None


class Decision(models.Model):
    """One person's approval or rejection of a request."""

    approval = models.ForeignKey(Approval, models.CASCADE, related_name="decisions", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False)
    decided_by = models.TextField()
    decided_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=16, choices=ApprovalStatus, help_text="Approved or rejected.")
    comment = models.TextField(blank=True)

    class Meta:
        db_table = "approval_decisions"
        ordering = ["id"]
        indexes = [models.Index(fields=["user", "-decided_at"], name="decisions_of_user")]
        constraints = [models.UniqueConstraint(fields=["approval", "decided_by"], name="one_decision_each")]

    def __str__(self) -> str:
        return f"{self.status} by {self.decided_by}"


_OPEN = (ApprovalStatus.PENDING, ApprovalStatus.APPROVED)


def has_status(status: str) -> Q:
    """Return a filter for the approvals that have this `status` now."""
    lapsed = Q(recorded_status__in=_OPEN, expires_at__isnull=False, expires_at__lte=timezone.now())
    recorded = Q(recorded_status=status)
    return recorded | lapsed if status == ApprovalStatus.EXPIRED else recorded & ~lapsed


def has_unknown_outcome() -> Q:
    """Return a filter for the approvals whose `outcome` is unknown now."""
    overdue = Q(recorded_outcome=ActionOutcome.RUNNING, outcome_due__lte=timezone.now())
    return Q(recorded_outcome=ActionOutcome.UNKNOWN) | overdue
