"""How a node reaches outside: through a connection's guarded client, or at a public address."""

from typing import TYPE_CHECKING

from flows import signals
from flows.nodes.contract import Node, NodeError, Step
from qadra import connections
from qadra.connections import kinds
from qadra.connections.client import MAX_BYTES, ConnectionClient

if TYPE_CHECKING:
    from qadra.connections.http import Reply, Request


class PublicClient:
    """Sends HTTP requests to public addresses, and to those that QADRA_HTTP_ALLOW lists."""

    async def send(self, request: "Request", *, max_bytes: int = MAX_BYTES) -> "Reply":
        from qadra.connections import http  # aiohttp is slow to import

        return await http.send(request, max_bytes=max_bytes)


def client_for(node: Node, step: Step, name: str | None) -> ConnectionClient | PublicClient:
    """Return the client for a connection that the node names or, with None, for public addresses.

    Call it in `run`, since it uses the database.
    """
    connection = connections.named(step.context.tenant_id, name) if name else None
    if connection and (refusal := node.connection_refusal(connection.name, connection.kind)):
        raise NodeError(refusal)
    signals.connection_used.send(type(node), root_id=step.context.root_id, connection=connection)
    return ConnectionClient(connection) if connection else PublicClient()


def connect(node: Node, step: Step) -> ConnectionClient | PublicClient:
    """Return the client for the connection in a node's `connection` field or, if it has none, for public addresses.

    Call it in a `run` that is not `async`, since it uses the database, and use the client in the coroutine that `run`
    returns. Whoever saved the flow was allowed to use that connection.
    """
    client = client_for(node, step, node.connection_name())
    if isinstance(client, PublicClient) or node.connection_kinds:
        return client
    if refusal := http_refusal(client.name, client.connection.kind):
        raise NodeError(refusal)
    return client


def http_refusal(name: str, kind: str) -> str | None:
    """Return why no node may send requests of its own to a connection of this kind, or None if it may."""
    if kind not in kinds.every():
        return f'the connection "{name}" is of the kind {kind}, which is not installed'
    reason = kinds.named(kind).http_refusal
    return reason and f'the connection "{name}" {reason.format(name=name, kind=kind)}'
