from uuid import uuid4

from django.conf import settings
from django.db import models

from qadra.core.db import JSONText
from qadra.core.encryption import Ciphertext


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True


class Tenant(Record):
    name = models.SlugField(max_length=64, unique=True)

    class Meta:
        db_table = "tenants"

    def __str__(self) -> str:
        return self.name


class Member(Record):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    roles = JSONText(default=list)

    class Meta:
        db_table = "members"
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="member_once_per_tenant")]

    def __str__(self) -> str:
        return f"{self.user} in {self.tenant}"


class Token(Record):
    """A bearer token. Only its hash is kept, and its first characters so that people can tell which it is."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    roles = JSONText(default=list, blank=True, help_text="Limits the token to these. Empty: all the member's roles.")
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "tokens"

    def __str__(self) -> str:
        return f"{self.prefix}…"


class Connection(Record):
    """A named outside service. `address` is safe to show; the whole URL and the headers are in `secret`."""

    class Kind(models.TextChoices):
        HTTP = "http", "HTTP"
        DATABASE = "database"
        PROMETHEUS = "prometheus"
        DOCKER = "docker"
        KUBERNETES = "kubernetes"
        MCP = "mcp", "MCP"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="connections")
    name = models.SlugField(max_length=64)
    kind = models.CharField(max_length=16, choices=Kind)
    address = models.TextField(editable=False)
    secret = Ciphertext(editable=False)
    roles = JSONText(default=list, blank=True, help_text="Who may use it. Empty: everyone in the tenant.")
    tables = JSONText(default=list, blank=True, help_text="Of a database, the only tables to read. Empty: all.")

    class Meta:
        db_table = "connections"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="connection_name_per_tenant")]

    def __str__(self) -> str:
        return self.name
