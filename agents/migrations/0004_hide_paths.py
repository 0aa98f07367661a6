"""Hide the paths in stored addresses of connections, and in every record where Qadra quoted one.

One address gets one label everywhere, so the approvals and MCP listings that are bound to it still fit. It needs no
secret key. This is in `agents` because the records belong to every app below it.
"""

import json
import re
import secrets
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django.db import migrations
from django.db.models import TextField, Value
from django.db.models.functions import Cast, Replace

COMMON_PATH = re.compile(r"(/(api|mcp|rest|graphql|sse|v\d{1,2}))*/?")

# Only these phrases are rewritten, since a flow's own data may hold the same URL.
PHRASES = ('" ({})', '" at {}', "{} answered ")
QUOTING_COLUMNS = {
    "approvals.Approval": ["error"],
    "agents.ToolCall": ["error"],
    "agents.Run": ["error", "outcome", "trace"],
    "notices.Notice": ["text"],
    "flows.Question": ["prompt"],
    "flows.Entry": ["data"],
    "flows.Execution": ["error", "state", "output", "node_states", "bookkeeping"],
    "flows.SavedCase": ["content"],
}


def hide_paths(apps: Any, schema_editor: Any) -> None:
    hidden, quoted = cache(_hidden), set[str]()
    Connection = apps.get_model("core", "Connection")
    tool_kinds = Connection.objects.exclude(kind="http").values_list("pk", flat=True)
    entries = apps.get_model("core", "AuditEntry").objects.filter(kind="connection").order_by("created_at")
    with_tools = {str(pk) for pk in tool_kinds}
    with_tools |= {entry.object_id for entry in entries if set(entry.changes.get("kind", ())) - {None, "http"}}
    for entry in entries:
        if addresses := entry.changes.get("address"):
            quoted.update(addresses if entry.object_id in with_tools else ())
            entry.changes["address"] = [address and hidden(address) for address in addresses]
            entry.save(update_fields=["changes"])
    for connection in Connection.objects.all():
        quoted.update([connection.address] if str(connection.pk) in with_tools else ())
        Connection.objects.filter(pk=connection.pk).update(address=hidden(connection.address))
        _rewrite_effects(apps, connection.address, hidden(connection.address))
    for listing in apps.get_model("agents", "McpListing").objects.defer("tools"):
        listing.address = hidden(listing.address)
        listing.save(update_fields=["address"])
    for address in sorted(filter(None, quoted), key=len, reverse=True):
        if hidden(address) != address:
            _rewrite_effects(apps, address, hidden(address))
            _rewrite_phrases(apps, address, hidden(address))


def _hidden(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or COMMON_PATH.fullmatch(parts.path):
        return address
    return f"{parts.scheme}://{parts.netloc}/[hidden-{secrets.token_hex(4)}]"


def _rewrite_effects(apps: Any, old: str, new: str) -> None:
    """Replace an address in what approvals are bound to. Another package's tool may have worded that in any way."""
    if old != new:
        approvals = apps.get_model("approvals", "Approval").objects
        for pk, effect in approvals.filter(effect__contains=old).values_list("pk", "effect"):
            rewritten = re.sub(rf"{re.escape(old)}(?![\w/~%-]|\.\w)", lambda _: new, effect)
            approvals.filter(pk=pk).update(effect=rewritten)


def _rewrite_phrases(apps: Any, old: str, new: str) -> None:
    for label, columns in QUOTING_COLUMNS.items():
        model = apps.get_model(label)
        for column in columns:
            is_json = model._meta.get_field(column).get_internal_type() == "JSONField"
            spell = (lambda text: json.dumps(text, ensure_ascii=False)[1:-1]) if is_json else str
            stored = rewritten = Cast(column, TextField())
            for phrase in PHRASES:
                before, after = (Value(spell(phrase.format(address))) for address in (old, new))
                rewritten = Replace(rewritten, before, after, output_field=TextField())  # type: ignore[assignment]
            model.objects.alias(stored=stored).filter(stored__contains=spell(old)).update(**{column: rewritten})


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0003_stored_requesters"),
        ("core", "0002_connection_plain"),
        ("notices", "0001_initial"),
    ]

    operations = [migrations.RunPython(hide_paths)]
