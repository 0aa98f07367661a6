"""Keeping an unpublished graph from changing anything, if its flow requires approval to publish.

Each way to write asks `refuse_write`: an Http node, the tool policy, and the engine for any other node. It asks at the
moment of the write, so a requirement also holds for executions that began before an admin set it.
"""

from typing import Any
from uuid import UUID

from flows.models import Execution, Flow
from flows.nodes.contract import Node, Step
from flows.nodes.errors import Final


class UnpublishedWrite(Final):
    code = "unpublished_write"
    status = 403


def holds_writes(flow_id: UUID) -> bool:
    """Return whether an unpublished graph of this flow may only read."""
    return Flow.objects.filter(pk=flow_id, requires_approval=True).exists()


def refuse_write(flow_id: UUID | None, what: str, **_: Any) -> None:
    """Refuse a write by an unpublished graph of this flow, if it may only read. None stands for a published graph."""
    if flow_id and holds_writes(flow_id):
        raise UnpublishedWrite(
            f"{what} was not made: this flow requires approval to publish, so only its published version may write"
        )


def refuse_write_in(root_id: UUID, what: str) -> None:
    """Do the same for a family of executions."""
    refuse_write(Execution.objects.filter(pk=root_id).values_list("unpublished_of", flat=True).first(), what)


def check_step(node: Node, step: Step) -> None:
    if step.context.unpublished_of and node.may_change_things():
        refuse_write(step.context.unpublished_of, f"this {type(node).__name__} step, which may write,")
