"""Keeping an unpublished graph from changing anything, if its flow requires approval to publish.

The execution's gate asks `refuse_write` at the moment of each write, so a requirement also holds for executions that
began before an admin set it.
"""

from uuid import UUID

from flows.models import Flow
from flows.nodes.errors import Final


class UnpublishedWrite(Final):
    code = "unpublished_write"
    status = 403


def holds_writes(flow_id: UUID) -> bool:
    """Return whether an unpublished graph of this flow may only read."""
    return Flow.objects.filter(pk=flow_id, requires_approval=True).exists()


def refuse_write(flow_id: UUID | None, what: str) -> None:
    """Refuse a write by an unpublished graph of this flow, if it may only read. None stands for a published graph."""
    if flow_id and holds_writes(flow_id):
        raise UnpublishedWrite(
            f"{what} was not made: this flow requires approval to publish, so only its published version may write"
        )
