"""An Http node's write, as a call of its connection's tool.

It keeps the rules of `NodeCall`, but asks within a recorded call. So each page can have its own approval, and the wait
is no part of a `timeout_seconds` that was set for the request alone.
"""

from typing import Any
from uuid import UUID

from agents.sources.http.tools import SUFFIX
from agents.tools import asking_again, policy
from agents.tools.contract import Caller
from agents.tools.permits import Permit
from approvals import node as approval_node
from approvals import requests
from flows.engine import events, journal
from flows.nodes.contract import Ask
from flows.nodes.http import uploads
from flows.nodes.http.sending import Write
from flows.services import attachments
from qadra.core import db
from qadra.core.errors import Forbidden


class NodeWrites:
    async def submit(self, write: Write) -> Ask | dict[str, Any]:
        if not await db.off_loop(_needs_approval)(write):
            caller, tool = await db.off_loop(_caller)(write), write.connection + SUFFIX
            try:
                return await policy.call(caller, tool, None, write.values.model_dump(), idempotency_key=write.id)
            except Forbidden as error:
                if error.code != policy.APPROVAL_REQUIRED:  # or else another branch has just read something untrusted
                    raise
        return await db.off_loop(_ask)(write)

    async def send_approved(self, write: Write, approval_id: UUID) -> dict[str, Any]:
        return await policy.call_approved(await db.off_loop(_caller)(write), approval_id, idempotency_key=write.id)

    async def may_ask_again(self, write: Write) -> bool:
        return await db.off_loop(asking_again.is_retried)(write.step)

    async def ask_again(self, write: Write) -> Ask:
        return await db.off_loop(_ask)(write, is_in_doubt=True)


def _caller(write: Write) -> Caller:
    context = write.step.context
    return Caller(
        actor=context.actor(), execution_id=context.execution_id, root_id=context.root_id, granted=write.connection
    )


def _check(write: Write) -> Permit:
    return policy.check(_caller(write), write.connection + SUFFIX, None, write.values.model_dump())


def _needs_approval(write: Write) -> bool:
    """Return whether the rule asks, or has asked in this visit: the approved write may have been carried out."""
    if _check(write).needs_approval:
        return True
    step = write.step
    visit = journal.read_visit(step.context.execution_id, step.node_id, step.visit) if step.attempt > 1 else ()
    return any(isinstance(event, events.NodeWaiting) and event.key == write.key for event in visit)


def _ask(write: Write, *, is_in_doubt: bool = False) -> Ask:
    permit = asking_again.explained(write.step, _check(write), is_in_doubt=is_in_doubt)
    actor, context = permit.call.caller.actor, write.step.context
    if files := [file for _, file in uploads.find(write.values, actor, context.execution_id)]:
        with db.writing():  # so that approvers can download them, and they outlast the wait
            attachments.attach(files, context.root_id)
    return approval_node.ask(
        write.step, actor, permit.action(), signers=permit.signers, reason="", expires_at=requests.default_expiry()
    )
