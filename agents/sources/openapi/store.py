"""Keeping a connection's operations."""

from urllib.parse import urlsplit

from agents.models.openapi import OpenApiDocument, OpenApiOperation
from agents.models.tools import ToolRule
from agents.sources.openapi.operations import Conversion, Converted, Operation
from agents.tools import rules
from agents.tools.registry import CONNECTION_SEPARATOR
from qadra.core import audit
from qadra.core.models import Connection

BATCH_SIZE = 200


def save(connection: Connection, conversion: Conversion | None) -> OpenApiDocument:
    """Replace a saved connection's operations or, with None, keep them. Call this in the transaction that saves it."""
    document, _ = OpenApiDocument.objects.get_or_create(connection=connection)
    changed = _replace_operations(document, conversion.operations) if conversion else []
    if document.address != connection.address:
        changed = list(document.operations.only("document", "name", "definition"))
    with audit.acting_as(f'a change of the connection "{connection}"'):
        _withdraw_trust(connection, changed)
    if conversion:
        document.title, document.base_path = conversion.title, conversion.base_path
        document.problems = conversion.problems
    document.address = connection.address
    document.save()
    return document


def base_path_hint(document: OpenApiDocument, url: str) -> str:
    """Return advice if a connection's URL seems to lack the document's base path, or else ""."""
    if document.base_path and not urlsplit(url).path.strip("/"):
        return f"its document puts {document.base_path} before each path, so its URL probably needs to end with that"
    return ""


def _withdraw_trust(connection: Connection, changed: list[OpenApiOperation]) -> None:
    """Undo what an admin allowed operations whose definition or address has changed. A read still needs no approval."""
    reads = {row.name for row in changed if Operation.model_validate(row.definition).is_read_only}
    rules.require_approval_again(connection.tenant_id, {row.name for row in changed} - reads)
    for rule in ToolRule.objects.select_for_update().filter(tenant=connection.tenant_id, trusted_source=True):
        if rule.tool in reads:
            rule.trusted_source = False
            rule.save()


def _replace_operations(document: OpenApiDocument, operations: list[Converted]) -> list[OpenApiOperation]:
    """Write the operations that are new or have changed, and return their rows."""
    wanted = {f"{document.connection.name}{CONNECTION_SEPARATOR}{each.name}": each for each in operations}
    stored = dict(document.operations.values_list("name", "digest"))
    kept = {name for name, each in wanted.items() if stored.get(name) == each.digest}
    document.operations.filter(name__in=stored.keys() - kept).delete()
    rows = [
        OpenApiOperation(
            document=document,
            name=name,
            digest=each.digest,
            definition=each.operation.model_dump(exclude_defaults=True),
            outline=each.outline or each.schema,
            schema=each.schema if each.outline and each.outline is not each.schema else None,
        )
        for name, each in wanted.items()
        if name not in kept
    ]
    return OpenApiOperation.objects.bulk_create(rows, batch_size=BATCH_SIZE)
