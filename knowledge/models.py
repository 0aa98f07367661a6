from django.conf import settings
from django.db import models

from knowledge.selection import DEFAULT_COLLECTION
from qadra.core.db import JSONText
from qadra.core.models import Record, Tenant

NO_COLLECTION = ""
"""The collection of a fact that only a search of every collection finds."""


class Audience(models.Model):
    """Who may read something in one collection. There is one row for each distinct pair, and neither ever changes.

    Passages are grouped by audience, so that a search picks its audiences first and ranks only within them.
    """

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    rule = JSONText(help_text="Lists of `role:NAME` and `user:ID`. A reader matches one entry of every list.")
    digest = models.CharField(max_length=64)
    collection = models.CharField(max_length=64, blank=True, default=DEFAULT_COLLECTION)

    # The totals of its passages. They change only under the lock on the tenant's Index.
    passages = models.BigIntegerField(default=0)
    length = models.BigIntegerField(default=0)
    vectors = models.BigIntegerField(default=0)
    revision = models.BigIntegerField(default=0)

    class Meta:
        db_table = "knowledge_audiences"
        constraints = [
            models.UniqueConstraint(fields=["tenant", "collection", "digest"], name="audience_once_per_collection")
        ]

    def __str__(self) -> str:
        return " and ".join(" or ".join(clause) for clause in self.rule) or "everyone"


class Index(models.Model):
    """The model that made a tenant's vectors. The row is also locked by whatever changes the tenant's documents."""

    tenant = models.OneToOneField(Tenant, models.CASCADE, primary_key=True, related_name="+")
    model = models.TextField(blank=True)
    dimensions = models.PositiveIntegerField(default=0)

    class Meta:
        db_table = "knowledge_indexes"

    def __str__(self) -> str:
        return self.model


class Document(Record):
    class Status(models.TextChoices):
        PENDING = "pending"
        INDEXING = "indexing"
        READY = "ready"
        FAILED = "failed"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    collection = models.CharField(max_length=64, default=DEFAULT_COLLECTION, help_text="The same as its audience's.")
    source = models.CharField(max_length=500)
    metadata = JSONText(default=dict, blank=True)
    title = models.TextField(blank=True)
    audience = models.ForeignKey(Audience, models.RESTRICT, related_name="+")
    parent = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        related_name="records",
        help_text="The JSON Lines file that last brought this record.",
    )
    digest = models.CharField(max_length=64, blank=True, help_text="Of what its passages were made from.")
    passages = models.PositiveIntegerField(default=0)
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)
    message = models.TextField(blank=True)
    added_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        db_table = "knowledge_documents"
        constraints = [
            models.UniqueConstraint(fields=["tenant", "source", "collection"], name="source_once_per_collection")
        ]
        indexes = [models.Index(fields=["tenant", "-created_at"], name="documents_of_tenant")]

    def __str__(self) -> str:
        return self.source


class MetadataEntry(models.Model):
    """One name and value of a document's metadata, by which a search finds the document."""

    document = models.ForeignKey(Document, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=32)

    class Meta:
        db_table = "knowledge_metadata"
        indexes = [models.Index(fields=["digest", "document"], name="documents_by_metadata")]

    def __str__(self) -> str:
        return self.digest


class Confinement(models.Model):
    """The only part of the knowledge base that an execution may use, since a confined agent started it."""

    execution = models.OneToOneField("flows.Execution", models.CASCADE, primary_key=True, related_name="+")
    selection = JSONText()

    class Meta:
        db_table = "knowledge_confinements"

    def __str__(self) -> str:
        return f"of {self.execution_id}"


class Tombstone(models.Model):
    """A deleted document's last audience, which still decides who may see what was made from the document."""

    document_id = models.UUIDField(primary_key=True)
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="+")

    class Meta:
        db_table = "knowledge_tombstones"

    def __str__(self) -> str:
        return str(self.document_id)


class Job(Record):
    """A document's content that waits to be indexed. A newer job replaces it, which fences off its worker."""

    document = models.OneToOneField(Document, models.CASCADE, related_name="job")
    path = models.TextField(help_text="In the storage.")
    kind = models.CharField(max_length=16)
    title = models.TextField(blank=True)
    encoding = models.TextField(blank=True)
    digest = models.CharField(max_length=64)
    sets_readers = models.BooleanField(help_text="If not, a record that is there already keeps its readers.")
    may_replace = JSONText(null=True, help_text="The audiences whose documents its records may replace. Null: all.")
    due = models.DateTimeField(db_index=True, help_text="When it may be claimed: at once, or as a lease lapses.")
    claims = models.PositiveIntegerField(default=0, help_text="Only the holder of the latest claim may finish it.")

    class Meta:
        db_table = "knowledge_jobs"

    def __str__(self) -> str:
        return self.path


class Passage(models.Model):
    """A piece of a document. It is never changed, only replaced. A migration adds the database's text index."""

    document = models.ForeignKey(Document, models.CASCADE, related_name="+")
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="+")
    page = models.PositiveIntegerField(null=True)
    terms = models.TextField()
    text = models.TextField()

    class Meta:
        db_table = "knowledge_passages"

    def __str__(self) -> str:
        return self.text[:80]


class Vector(models.Model):
    passage = models.OneToOneField(Passage, models.CASCADE, related_name="vector")
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="+")
    value = models.BinaryField(help_text="32-bit floats, of unit length.")

    class Meta:
        db_table = "knowledge_vectors"

    def __str__(self) -> str:
        return f"of passage {self.passage_id}"


class Term(models.Model):
    """How many of an audience's passages hold a term. Counting by audience keeps hidden documents out of scores."""

    pk = models.CompositePrimaryKey("audience", "term")
    audience = models.ForeignKey(Audience, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    term = models.TextField()
    passages = models.IntegerField()

    class Meta:
        db_table = "knowledge_terms"
        indexes = [models.Index(fields=["audience"], condition=models.Q(passages__lte=0), name="terms_to_delete")]

    def __str__(self) -> str:
        return self.term


class Triple(Record):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    subject = models.TextField()
    predicate = models.TextField()
    object = models.TextField()
    asserter = models.TextField()
    source = models.TextField(blank=True)
    execution_id = models.UUIDField(null=True, help_text="It outlives the execution.")
    written_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    audience = models.ForeignKey(Audience, models.RESTRICT, related_name="+")

    # Digests of the folded text: neither database folds case beyond ASCII everywhere, nor indexes long text.
    subject_key = models.CharField(max_length=32)
    predicate_key = models.CharField(max_length=32)
    object_key = models.CharField(max_length=32)
    assertion_key = models.CharField(max_length=32)

    class Meta:
        db_table = "spo_triples"
        constraints = [models.UniqueConstraint(fields=["assertion_key", "audience"], name="assertion_once")]
        indexes = [
            models.Index(fields=["tenant", "-created_at"], name="triples_of_tenant"),
            models.Index(fields=["subject_key"], name="triples_by_subject"),
            models.Index(fields=["predicate_key"], name="triples_by_predicate"),
            models.Index(fields=["object_key"], name="triples_by_object"),
        ]

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate} {self.object}"


class TripleTerm(models.Model):
    """A word of a triple, by which a query finds the triple."""

    triple = models.ForeignKey(Triple, models.CASCADE, related_name="+")
    term = models.TextField()
    weight = models.PositiveSmallIntegerField()

    class Meta:
        db_table = "spo_terms"
        indexes = [models.Index(fields=["term"], name="triples_by_term")]

    def __str__(self) -> str:
        return self.term
