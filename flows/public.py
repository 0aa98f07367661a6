"""The public Python API of flows. Everything else in this package is private. See docs/extending.md."""

from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync

from flows.engine.worker import Worker
from flows.graph.fields import Field
from flows.graph.spec import Finding
from flows.graph.templates import Expression, Integer, Number, Text, Value
from flows.nodes.connecting import connect, send
from flows.nodes.contract import Ask, Done, Node, NodeError, Sleep, Step
from flows.services import access, executions, presenters, streams
from qadra.connections.client import ConnectionClient
from qadra.connections.http import Reply, Request
from qadra.connections.kinds import ConnectionKind, ConnectionOptions
from qadra.core import members

__all__ = [
    "Ask",
    "ConnectionClient",
    "ConnectionKind",
    "ConnectionOptions",
    "Done",
    "Expression",
    "Field",
    "Finding",
    "Integer",
    "Node",
    "NodeError",
    "Number",
    "Reply",
    "Request",
    "Sleep",
    "Step",
    "Text",
    "Value",
    "Worker",
    "answer",
    "cancel",
    "connect",
    "get",
    "send",
    "start",
]


def start(
    flow: str,
    input: dict[str, Any] | None = None,
    *,
    tenant: str = members.DEFAULT_TENANT,
    user: str | None = None,
    idempotency_key: str | None = None,
) -> UUID:
    """Start the saved flow of this name. Without `user`, each function here acts as the system administrator."""
    actor = members.actor_named(tenant, user)
    return executions.start(actor, access.flow_named(actor, flow), input or {}, idempotency_key=idempotency_key).id


def get(
    execution_id: UUID, *, wait: float = 0, tenant: str = members.DEFAULT_TENANT, user: str | None = None
) -> dict[str, Any]:
    """Return the execution as the API shows it, after waiting up to `wait` seconds for it to end or pause."""
    actor = members.actor_named(tenant, user)
    if wait:
        async_to_sync(streams.until_at_rest)(access.execution(actor, execution_id).id, wait)
    return presenters.execution(actor, execution_id).as_json()


def answer(
    execution_id: UUID,
    input: dict[str, Any],
    *,
    wait_id: UUID | None = None,
    tenant: str = members.DEFAULT_TENANT,
    user: str | None = None,
) -> None:
    actor = members.actor_named(tenant, user)
    executions.answer(actor, access.execution(actor, execution_id), input, wait_id=wait_id)


def cancel(execution_id: UUID, *, tenant: str = members.DEFAULT_TENANT, user: str | None = None) -> None:
    actor = members.actor_named(tenant, user)
    executions.cancel(actor, access.execution(actor, execution_id))
