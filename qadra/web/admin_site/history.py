"""Showing the audit log's entries, in the log itself and as the history of one record."""

from typing import Any

from django.contrib.admin.models import LogEntry
from django.contrib.admin.options import get_content_type_for_model
from django.db.models import Model
from django.utils.html import format_html_join

from qadra.core.models import AuditEntry


def describe_changes(entry: AuditEntry) -> str:
    def describe(old: object, new: object) -> str:
        before, after = ("not set" if value is None else value for value in (old, new))
        return f"{before} → {after}" if entry.action == AuditEntry.Action.CHANGED else f"{after}"

    rows = ((name.replace("_", " "), describe(*change)) for name, change in entry.changes.items())
    return format_html_join("", "<div>{}: <code>{}</code></div>", rows)


def earlier_entries(row: Model) -> Any:
    """Return what Django's own log holds of a row. Only earlier releases wrote to it."""
    entries = LogEntry.objects.filter(content_type=get_content_type_for_model(row), object_id=str(row.pk))
    return entries.select_related("user").order_by("-action_time")
