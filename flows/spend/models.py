from django.db import models

from flows.models import Flow
from qadra.core.db import JSONText
from qadra.core.models import Record, Tenant


class DailyTotal(models.Model):
    """What one member has used of one model in one flow on one day. It names them, so that it outlives them."""

    pk = models.CompositePrimaryKey("tenant", "day", "digest")
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField(help_text="In UTC.")
    digest = models.UUIDField(help_text="Of the flows, the model and the member, which are too long for an index.")

    flow_ids = models.TextField(help_text="The saved flows that the calls were made under, from the root down.")
    flow_name = models.TextField(help_text="The last of those, or else the file or the agent. Empty: no execution.")
    model = models.TextField(help_text="Empty for calls from before this table.")
    user_id = models.BigIntegerField(null=True)
    member = models.TextField()

    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    known_cost_usd = models.FloatField()
    unpriced_calls = models.BigIntegerField()

    class Meta:
        db_table = "spend_totals"

    def __str__(self) -> str:
        return f"{self.model} on {self.day}"


class Budget(Record):
    """A monthly limit on what a tenant, or one of its flows, spends on models.

    Only admins may remove a budget, and operators may delete flows. So a flow's budget stays when the flow is deleted,
    and passes with what it has spent to the next flow of that name.
    """

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    flow = models.OneToOneField(Flow, models.SET_NULL, null=True, blank=True, related_name="+")
    flow_name = models.CharField(max_length=200, blank=True, editable=False, help_text="Empty: the whole tenant.")
    flow_ids = JSONText(default=list, editable=False, help_text="Every flow that has had this budget.")
    usd = models.FloatField("US dollars a month")

    class Meta:
        db_table = "spend_budgets"
        constraints = [models.UniqueConstraint(fields=["tenant", "flow_name"], name="budget_once_per_flow")]

    def __str__(self) -> str:
        return f'the flow "{self.flow_name}"' if self.flow_name else "the whole tenant"

    @property
    def is_orphaned(self) -> bool:
        """Whether the budget's flow has been deleted."""
        return bool(self.flow_name) and self.flow_id is None


class Alert(Record):
    """A record that a month's spend has reached a share of a budget. Its id is the one in /inbox/ID/."""

    budget = models.ForeignKey(Budget, models.CASCADE, related_name="alerts", db_index=False)
    month = models.DateField(help_text="Its first day.")
    usd = models.FloatField(help_text="The budget's amount at the time.")
    percent = models.PositiveSmallIntegerField()
    is_dismissed = models.BooleanField(default=False)

    class Meta:
        db_table = "spend_alerts"
        constraints = [models.UniqueConstraint(fields=["budget", "month", "usd", "percent"], name="alert_once")]

    def __str__(self) -> str:
        share = "used up" if self.is_at_limit else f"{self.percent}% used"
        return f"The monthly budget of {self.budget} is {share}"

    @property
    def is_at_limit(self) -> bool:
        return self.percent == 100
