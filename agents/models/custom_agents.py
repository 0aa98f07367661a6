from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from qadra.core.db import JSONText
from qadra.core.models import Record, Tenant


class Agent(Record):
    """A custom agent, which a tenant's admin defines."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="agents", db_index=False)
    name = models.SlugField(
        max_length=64, db_index=False, help_text="What flows, the API and the command line call it."
    )
    description = models.CharField(max_length=300, blank=True, help_text="What it is for, shown to those who may ask.")
    instructions = models.TextField(max_length=50_000)
    model = models.CharField(max_length=200, blank=True, help_text="NAME:MODEL or provider:name. Empty: the default.")
    tools = JSONText(default=list, blank=True)
    roles = JSONText(default=list, blank=True, help_text="Who may ask it. Empty: everyone in the tenant.")
    collections = JSONText(
        default=list,
        db_default=[],
        blank=True,
        help_text="The only collections of knowledge that it, or a flow that it starts, may use. Empty: all.",
    )
    max_turns = models.PositiveSmallIntegerField(
        default=8,
        validators=[MinValueValidator(1), MaxValueValidator(50)],
        help_text="The most calls to the model in one run.",
    )
    files_and_stops = models.BooleanField(
        "file requests without waiting",
        default=False,
        help_text="On: it calls its tools in order, and for a risky one only files a request, which an operator must "
        "carry out. Off: it calls them side by side, waits for each approval, and then makes the call itself.",
    )

    class Meta:
        db_table = "agents"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="agent_name_per_tenant")]

    def __str__(self) -> str:
        return self.name
