from django.db import models

from qadra.core.db import JSONText
from qadra.core.models import Connection


class McpListing(models.Model):
    """The tools that an MCP server last offered. They are kept, so that the policy never waits for a server."""

    connection = models.OneToOneField(Connection, models.CASCADE, primary_key=True, related_name="+")
    address = models.TextField(blank=True, help_text="Where they were listed. They are not offered for another.")
    tools = JSONText(default=list)
    due = models.DateTimeField(help_text="When to list them again.")

    class Meta:
        db_table = "mcp_listings"

    def __str__(self) -> str:
        return self.address
