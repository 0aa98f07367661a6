from uuid import UUID

from django.conf import settings
from django.db import models

from flows.status import ExecutionStatus
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.db import JSONText
from qadra.core.models import Record, Tenant
from qadra.llm.usage import Usage, dollars

LIVE_RETRY = models.Q(origin_kind="retry") & ~models.Q(
    status__in=[ExecutionStatus.FAILED.value, ExecutionStatus.CANCELLED.value]
)
"""Retries share their origin's seed. With only one of them live, a double click cannot finish the work twice."""


class Flow(Record):
    """A flow, with its published graph."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="flows")
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    flow_data = JSONText()
    node_count = models.PositiveIntegerField(default=0)
    problems = JSONText(default=list, blank=True)
    is_active = models.BooleanField(default=True)
    run_roles = JSONText(null=True, blank=True, help_text="Who may start it. Null: everyone. Empty: only other flows.")
    is_tool = models.BooleanField(default=True)
    title = models.TextField(blank=True, default="", db_default="", help_text="A template for its executions' titles.")
    owners = JSONText(null=True, blank=True, help_text="The names of those told of its failures. Null: its creator.")
    version = models.PositiveIntegerField(default=1)
    draft_revision = models.PositiveIntegerField(default=0, db_default=0, help_text="It outlasts each draft.")
    requires_approval = models.BooleanField(
        "publishing requires approval",
        default=False,
        db_default=False,
        help_text="A second person must approve each change to its graph. Only an admin may change this.",
    )
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    wrote_draft = False
    """Set on the result of a save whose graph became the draft, since the flow requires approval."""

    class Meta:
        db_table = "agent_flows"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="flow_name_per_tenant")]

    def __str__(self) -> str:
        return self.name

    @property
    def has_errors(self) -> bool:
        """Whether the process that saved it found an error in its graph."""
        return any(problem["severity"] == "error" for problem in self.problems)


class FlowVersion(Record):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="versions", db_index=False)
    version = models.PositiveIntegerField()
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    flow_data = JSONText()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    authors = JSONText(null=True, help_text="If it was published from a draft, the names of those who wrote that.")
    approved_by = models.TextField(blank=True, default="", db_default="")
    note = models.TextField(blank=True, default="", db_default="")
    failed_tests = JSONText(null=True, help_text="The names of the tests in spite of which it was published.")
    restores = models.PositiveIntegerField(null=True, help_text="For a rollback, the version that it went back to.")

    class Meta:
        db_table = "flow_versions"
        constraints = [models.UniqueConstraint(fields=["flow", "version"], name="version_once_per_flow")]

    def __str__(self) -> str:
        return f"{self.name}, version {self.version}"


class SavedCase(Record):
    """A test of a flow."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="cases", db_index=False)
    name = models.CharField(max_length=200)
    content = JSONText(help_text="As a flow's file holds it.")

    class Meta:
        db_table = "flow_cases"
        constraints = [models.UniqueConstraint(fields=["flow", "name"], name="case_name_per_flow")]

    def __str__(self) -> str:
        return self.name


class Execution(Record):
    """One run of a flow. Its journal is the truth: read progress through `journal.load`, not from the checkpoint."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="executions", db_index=False)
    flow = models.ForeignKey(Flow, models.CASCADE, null=True, related_name="executions", db_index=False)
    flow_name = models.TextField()
    flow_version = models.PositiveIntegerField(null=True)
    is_draft = models.BooleanField(default=False, db_default=False, help_text="Its root runs a flow's draft.")
    unpublished_of = models.UUIDField(null=True, help_text="The flow of which its root runs a draft, or a file.")
    is_trial = models.BooleanField(default=False, db_default=False, help_text="Its root tries one node.")
    holds_writes = models.BooleanField(default=False, db_default=False, help_text="A trial that only shows a write.")
    title = models.TextField(default="", db_default="", help_text="Made from its input, and withheld with that.")
    flow_snapshot = JSONText(help_text="Empty in a child that shares its graph. Read it through `snapshots.py`.")
    input = JSONText()
    status = models.CharField(
        max_length=16, choices=[(s.value, s.value) for s in ExecutionStatus], default=ExecutionStatus.PENDING.value
    )
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    known_cost_usd = models.FloatField(default=0)
    unpriced_calls = models.BigIntegerField(default=0)
    failed_items = models.PositiveIntegerField(default=0, db_default=0, help_text="Those that a Map went on past.")

    # The checkpoint: the fold of the journal up to `seq`.
    seq = models.PositiveIntegerField(default=0)
    state = JSONText(default=dict)
    node_states = JSONText(default=dict)
    execution_queue = JSONText(default=list)
    current_node_id = models.TextField(null=True)  # noqa: DJ001 - null in the API too
    output = JSONText(null=True)
    error = models.TextField(null=True)  # noqa: DJ001
    error_code = models.TextField(null=True)  # noqa: DJ001
    bookkeeping = JSONText(default=dict)
    journal_bytes = models.BigIntegerField(default=0, db_default=0, help_text="Kept only until it ends, for the rail.")

    is_agent_run = models.BooleanField(default=False, help_text="It runs an agent that was asked outside any flow.")

    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    root_id = models.UUIDField(db_index=True)
    lineage = JSONText(default=list, help_text="From the root down, each ancestor's id and the node that waits there.")
    seed = models.UUIDField(help_text="The idempotency keys of its steps derive from this.")

    origin = models.ForeignKey("self", models.SET_NULL, null=True, related_name="derived", db_index=False)
    origin_kind = models.CharField(max_length=8, blank=True, choices=[("retry", "retry"), ("fork", "fork")])
    origin_seq = models.PositiveIntegerField(null=True)
    is_origin = models.BooleanField(default=False, help_text="It has been retried or forked. This saves a query.")

    started_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    roles = JSONText(null=True, help_text="Those that it was started with. Null: by whoever runs the installation.")
    triggered_by = models.TextField()
    trigger_id = models.UUIDField(null=True, help_text="The trigger that started it, which may have been deleted.")
    trigger_name = models.TextField(default="", db_default="")
    idempotency_key = models.CharField(max_length=64, null=True)  # noqa: DJ001 - nulls escape the unique index
    request_id = models.TextField()
    correlation_id = models.TextField()

    class Meta:
        db_table = "flow_executions"
        indexes = [
            models.Index(fields=["tenant", "-created_at"], name="executions_of_tenant"),
            models.Index(fields=["tenant", "status", "-created_at"], name="executions_by_status"),
            models.Index(fields=["flow", "-created_at"], name="executions_of_flow"),
            models.Index(fields=["started_by", "-created_at"], name="executions_of_user"),
            models.Index(fields=["origin"], condition=models.Q(origin__isnull=False), name="executions_derived"),
            models.Index(
                fields=["trigger_id", "-created_at"],
                condition=models.Q(trigger_id__isnull=False),
                name="executions_of_trigger",
            ),
            models.Index(
                fields=["tenant", "-created_at"], condition=models.Q(failed_items__gt=0), name="executions_failed_items"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency_key"], condition=models.Q(idempotency_key__isnull=False), name="start_once_per_key"
            ),
            models.UniqueConstraint(fields=["seed"], condition=LIVE_RETRY, name="one_live_retry"),
        ]

    def __str__(self) -> str:
        return f"{self.flow_name} ({str(self.id)[:8]})"

    @property
    def usage(self) -> Usage:
        """The tokens and cost of this execution, including those of its children."""
        return Usage(self.input_tokens, self.output_tokens, dollars(self.known_cost_usd), self.unpriced_calls)

    @property
    def ancestor_ids(self) -> list[UUID]:
        return [UUID(ancestor) for ancestor, _ in self.lineage]


class SearchText(models.Model):
    """The words by which an execution is found. An agent's run has none, and nor has an execution with no input.

    It is apart from the execution's wide row, so that a search reads little, and it is never changed.
    """

    # It is written with its execution, so a foreign key check on every start would prove nothing.
    execution = models.OneToOneField(
        Execution, models.CASCADE, primary_key=True, related_name="search_text", db_constraint=False
    )
    tenant_id = models.UUIDField()
    created_at = models.DateTimeField(help_text="Its execution's.")
    text = models.TextField()

    class Meta:
        db_table = "flow_search_texts"
        indexes = [models.Index(fields=["tenant_id", "-created_at"], name="search_texts_of_tenant")]

    def __str__(self) -> str:
        return self.text[:80]


class ExecutionRequest(models.Model):
    """Who asked for a retry, a fork or a trigger's execution, and when. Names are text, so that they outlive users."""

    execution = models.OneToOneField(Execution, models.CASCADE, primary_key=True, related_name="+")
    by = models.TextField()
    earlier = JSONText(default=list, help_text="The requesters of its origin.")
    began_at = models.DateTimeField(help_text="When the work was first asked for.")

    class Meta:
        db_table = "flow_execution_requests"

    def __str__(self) -> str:
        return self.by


class Head(models.Model):
    """The lock, lease and alarm of an unfinished execution.

    Every step rewrites this row, so it is narrow. It is deleted when the execution ends, which fences off any driver
    that is still at work, and keeps the sweep's table as small as the work outstanding.
    """

    execution = models.OneToOneField(Execution, models.CASCADE, primary_key=True, related_name="head")
    tenant_id = models.UUIDField(null=True)
    flow_id = models.UUIDField(null=True, help_text="Its root's. Workers share their places by tenant and by this.")
    seq = models.PositiveIntegerField(default=0)
    owner = models.UUIDField(null=True)
    due = models.FloatField(null=True, help_text="Unix time: when the lease lapses, or else when there is work to do.")
    wakes = models.PositiveIntegerField(default=0, help_text="A driver lets go only if it has seen every one.")
    takeovers = models.PositiveIntegerField(default=0, help_text="Leases that lapsed since a step last completed.")
    descendants = models.PositiveIntegerField(default=0, help_text="On a root: the executions made under it.")
    missing_types = models.TextField(
        blank=True, default="", help_text="Node types, between spaces, for want of which a worker left it."
    )

    class Meta:
        db_table = "flow_heads"
        indexes = [models.Index(fields=["due"], condition=models.Q(due__isnull=False), name="heads_due")]

    def __str__(self) -> str:
        return f"{self.pk} at {self.seq}"


class Entry(models.Model):
    """An event in an execution's journal."""

    pk = models.CompositePrimaryKey("execution", "seq")
    # Only the holder of the head's lock appends, so a foreign key check on every step would prove nothing.
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="+", db_constraint=False, db_index=False)
    seq = models.PositiveIntegerField()
    event = models.CharField(max_length=32)
    data = JSONText()
    at = models.DateTimeField()

    class Meta:
        db_table = "flow_events"

    def __str__(self) -> str:
        return f"{self.seq} {self.event}"


class Provenance(models.Model):
    """One source that a subject has drawn on. Only members who may read all its sources see the subject's contents."""

    class Kind(models.TextChoices):
        KNOWLEDGE = "knowledge", "The mark of a passage or a fact"
        CONNECTION = "connection", "The id of a connection"
        EXECUTION = "execution", "The id of an execution"
        OWNER = "owner", "The id of the one user whom it is for"
        IN_INPUT = "in_input", "The kind and value of a source that a model may have put into an execution's input"
        UNTRUSTED = "untrusted", "Something from outside that no admin has said to trust"

    pk = models.CompositePrimaryKey("subject_id", "kind", "value")
    subject_id = models.UUIDField(help_text="An execution, a run, a conversation, or what an agent asked people.")
    kind = models.CharField(max_length=16, choices=Kind)
    value = models.CharField(max_length=64)

    class Meta:
        db_table = "knowledge_retrievals"  # a table keeps the name that it was released under

    def __str__(self) -> str:
        return f"{self.kind} {self.value}"


class Narrowed(models.Model):
    """Something that is put to a role, and perhaps to only some of those who hold it. Names are kept in lower case."""

    assignees = JSONText(null=True, help_text="Only these may act. Null: any who hold the role.")
    not_by = JSONText(null=True, help_text="These may not act.")

    class Meta:
        abstract = True

    def admits(self, actor: Actor) -> bool:
        """Return whether the names leave this actor in. That grants nothing: the caller checks the role."""
        if actor.name is None:
            return True
        name = actor.name.lower()
        return (self.assignees is None or name in self.assignees) and name not in (self.not_by or ())

    @staticmethod
    def admitting(actor: Actor) -> models.Q:
        """Return a filter for the rows of which `admits` is true."""
        if actor.name is None:
            return models.Q()
        name = actor.name.lower()
        is_assigned = models.Q(assignees__isnull=True) | db.lists("assignees", name)
        return is_assigned & (models.Q(not_by__isnull=True) | ~db.lists("not_by", name))


class Question(Record, Narrowed):
    """A question that waits, or waited, for a person. Its id is the `wait_id`. It indexes the journal for inboxes."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="questions")
    root_id = models.UUIDField()
    lineage = JSONText(help_text="From the root down to its own execution, each id and the node that waits there.")
    node_id = models.TextField()
    kind = models.CharField(max_length=16)
    prompt = models.TextField()
    prompt_values = JSONText(null=True, help_text="As `Ask.prompt_values`.")
    fields = JSONText()
    details = JSONText(default=dict)
    role = models.TextField(blank=True)
    expires_at = models.DateTimeField(null=True)
    remind_at = models.DateTimeField(null=True, help_text="When its reminder is due, until that has been made.")
    closed_at = models.DateTimeField(null=True)
    answered_by = models.TextField(blank=True, default="", db_default="")
    answer_seq = models.PositiveIntegerField(null=True, help_text="The event that has its answer, if it got one.")

    class Meta:
        db_table = "flow_questions"
        indexes = [
            models.Index(fields=["root_id", "closed_at"], name="questions_of_family"),
            models.Index(fields=["tenant", "-created_at"], condition=models.Q(closed_at=None), name="questions_open"),
            models.Index(
                fields=["remind_at"],
                condition=models.Q(remind_at__isnull=False, closed_at=None),
                name="questions_to_remind",
            ),
            models.Index(
                fields=["tenant", "answered_by", "-closed_at"],
                condition=models.Q(answer_seq__isnull=False),
                name="questions_answered",
            ),
        ]

    def __str__(self) -> str:
        return self.prompt[:80]

    def node_in(self, execution_id: UUID) -> str | None:
        """Return the node that waits for this question in its own execution or in an ancestor, or else None."""
        return dict(self.lineage).get(str(execution_id))


class Draft(models.Model):
    """A flow's graph as it is being edited. It exists only while it differs from the published graph."""

    flow = models.OneToOneField(Flow, models.CASCADE, primary_key=True, related_name="+")
    flow_data = JSONText()
    base_version = models.PositiveIntegerField(help_text="The published version that it was made from.")
    authors = JSONText(default=list, help_text="The names of all who have changed it, the latest last.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        db_table = "flow_drafts"

    def __str__(self) -> str:
        return f"the draft of {self.flow}"


class ReplacedDraft(Record):
    """A draft that was discarded, or overwritten by someone who had not seen it."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="replaced_drafts")
    flow_data = JSONText()
    authors = JSONText()
    replaced_by = models.TextField()

    class Meta:
        db_table = "flow_replaced_drafts"

    def __str__(self) -> str:
        return f"a draft of {self.flow}"


class PublishRequest(Record, Narrowed):
    """A request that a second person publish one exact draft. Names are text, so that they outlive users."""

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="publish_requests")
    revision = models.PositiveIntegerField()
    digest = models.CharField(max_length=64, help_text="The SHA-256 of the draft's graph.")
    difference = JSONText(help_text="From the graph that was published when it was made.")
    failed_tests = JSONText(default=list)
    note = models.TextField(blank=True)
    restores = models.PositiveIntegerField(null=True, help_text="For a rollback, the version to go back to.")
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    requested_by = models.TextField()
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)
    decided_by = models.TextField(blank=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(blank=True)
    version = models.PositiveIntegerField(null=True, help_text="The version that its approval made.")

    class Meta:
        db_table = "flow_publish_requests"
        indexes = [models.Index(fields=["tenant", "status", "-created_at"], name="publish_requests_by_status")]
        constraints = [
            models.UniqueConstraint(fields=["flow"], condition=models.Q(status="pending"), name="one_publish_request")
        ]

    def __str__(self) -> str:
        return f"the request to publish {self.flow}"
