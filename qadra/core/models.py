from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone

from qadra.core.db import JSONText
from qadra.core.encryption import Ciphertext


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True


class Tenant(Record):
    name = models.SlugField(max_length=64, unique=True)
    default_model = models.CharField(max_length=300, blank=True, help_text="Empty: QADRA_MODEL.")
    fallback_model = models.CharField(max_length=300, blank=True, help_text="It answers when the default model cannot.")

    class Meta:
        db_table = "tenants"

    def __str__(self) -> str:
        return self.name


class Member(Record):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    roles = JSONText(default=list)
    provided_roles = JSONText(default=list, editable=False, help_text="Those of `roles` that follow the claims.")
    by_provider = models.BooleanField(default=False, editable=False, help_text="It ends when the claims grant nothing.")
    chosen_at = models.DateTimeField(null=True, editable=False, help_text="When they last switched to this tenant.")

    class Meta:
        db_table = "members"
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="member_once_per_tenant")]

    def __str__(self) -> str:
        return f"{self.user} in {self.tenant}"


class Removal(Record):
    """The end of a membership. A session or a JWT from before it never acts in that tenant again."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="removals")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "removals"

    def __str__(self) -> str:
        return f"{self.user} from {self.tenant}"


class Token(Record):
    """A bearer token. Only its hash is kept, and its first characters so that people can tell which it is."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    roles = JSONText(default=list, blank=True, help_text="Limits the token to these. Empty: all the member's roles.")
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "tokens"

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class Connection(Record):
    """A named outside service. `address` is safe to show; the whole URL and the headers are in `secret`.

    Approvals and MCP listings are bound to `address`, so it changes whenever the host or the path does.
    """

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="connections")
    name = models.SlugField(max_length=64)
    kind = models.CharField(max_length=32)
    address = models.TextField(editable=False)
    secret = Ciphertext(editable=False)
    plain = JSONText(null=True, editable=False, help_text="The parts that are not secret. Null: nobody has said yet.")
    roles = JSONText(default=list, blank=True, help_text="Who may use it. Empty: everyone in the tenant.")
    tables = JSONText(default=list, blank=True, help_text="Of a database, the only tables to read. Empty: all.")
    options = JSONText(null=True, editable=False, help_text="The settings of its kind. They hold no secret.")
    is_trusted = models.BooleanField(
        default=True, editable=False, help_text="The system administrator chose its origin."
    )
    trusted_source = models.BooleanField(default=False, help_text="What it gives does not make an execution untrusted.")
    rate = models.CharField(max_length=32, blank=True, help_text="The most calls to make, such as 10/s. Empty: any.")
    last_turn = models.FloatField(default=0, editable=False, help_text="When the last call that was given a turn goes.")

    class Meta:
        db_table = "connections"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="connection_name_per_tenant")]

    def __str__(self) -> str:
        return self.name


class ModelConnection(Connection):
    """The connections of the kind `model`, which have a page of their own in the admin."""

    class Meta:
        proxy = True
        verbose_name = "model"


class OAuthToken(models.Model):
    """A connection's OAuth tokens. They have a table of their own, so that renewing them changes no connection."""

    connection = models.OneToOneField(Connection, models.CASCADE, primary_key=True, related_name="+")
    secret = Ciphertext()
    version = models.UUIDField(default=uuid4, help_text="It changes with the tokens, and not with their encryption.")
    claimed_until = models.DateTimeField(null=True, help_text="Until then, one process is renewing the tokens.")
    is_revoked = models.BooleanField(default=False, help_text="The provider no longer takes the refresh token.")
    error = models.TextField(blank=True, help_text="Why the last renewal failed.")
    connected_by = models.TextField(blank=True)
    connected_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "oauth_tokens"
        verbose_name = "OAuth token"

    def __str__(self) -> str:
        return self.connection.name


class Identity(Record):
    """A user's account at the OpenID Connect provider."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        db_table = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_subject")]

    def __str__(self) -> str:
        return self.subject


class AuditEntry(Record):
    """One change in the audit log. Names are kept as text, so that the entry outlives the rows that it is about."""

    class Action(models.TextChoices):
        ADDED = "added", "added"
        CHANGED = "changed", "changed"
        DELETED = "deleted", "deleted"
        APPROVED = "approved", "approved"
        REJECTED = "rejected", "rejected"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    who = models.TextField()
    action = models.CharField(max_length=16, choices=Action)
    kind = models.CharField(max_length=32)
    name = models.TextField()
    object_id = models.TextField()
    changes = JSONText(default=dict, help_text="For each field, its old value and its new.")
    request_id = models.TextField()

    class Meta:
        db_table = "audit_entries"
        verbose_name_plural = "audit log"
        indexes = [models.Index(fields=["tenant", "-created_at"], name="audit_newest")]

    def __str__(self) -> str:
        return f"{self.who} {self.action} the {self.kind} {self.name}"


class MetricTotal(models.Model):
    series = models.TextField(primary_key=True)
    value = models.FloatField()

    class Meta:
        db_table = "metric_totals"

    def __str__(self) -> str:
        return self.series


class Heartbeat(models.Model):
    worker = models.TextField(primary_key=True)
    at = models.DateTimeField()

    class Meta:
        db_table = "heartbeats"

    def __str__(self) -> str:
        return self.worker
