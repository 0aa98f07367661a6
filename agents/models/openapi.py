from django.db import models

from qadra.core.db import JSONText
from qadra.core.models import Connection


class OpenApiDocument(models.Model):
    """What is kept of a connection's OpenAPI document, apart from its operations."""

    connection = models.OneToOneField(Connection, models.CASCADE, primary_key=True, related_name="+")
    address = models.TextField(help_text="The connection's, when it was last saved.")
    title = models.TextField(blank=True)
    base_path = models.TextField(blank=True, help_text="The path that it puts before each operation's. Only a hint.")
    problems = JSONText(default=list, help_text="What was left out, and why.")

    class Meta:
        db_table = "openapi_documents"

    def __str__(self) -> str:
        return self.title


class OpenApiOperation(models.Model):
    """One operation of a document. Each has a row, so that a call reads only its own."""

    document = models.ForeignKey(OpenApiDocument, models.CASCADE, related_name="operations", db_index=False)
    name = models.CharField(max_length=200, help_text="Its tool's.")
    digest = models.CharField(max_length=64, help_text="Of its definition and its schema.")
    definition = JSONText(help_text="How its arguments become a request.")
    outline = JSONText(help_text="Its schema, shortened for lists.")
    schema = JSONText(null=True, help_text="Of its arguments. Null: the outline is the whole of it.")

    class Meta:
        db_table = "openapi_operations"
        constraints = [models.UniqueConstraint(fields=["document", "name"], name="operation_once_per_document")]

    def __str__(self) -> str:
        return self.name
