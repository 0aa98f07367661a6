"""How a node reaches outside: through a connection's guarded client, or at a public address."""

from functools import partial
from typing import TYPE_CHECKING
from uuid import UUID

from flows import signals
from flows.nodes import outgoing, shown_requests
from flows.nodes.contract import OWN_PACKAGES, Node, NodeError, Step
from qadra import connections
from qadra.connections import http_kind, kinds, redirects
from qadra.connections.client import MAX_BYTES, ConnectionClient
from qadra.connections.secrets import Credentials
from qadra.core import db
from qadra.core.models import Connection

if TYPE_CHECKING:
    from qadra.connections.http import Reply, Request


class PublicClient:
    """Sends HTTP requests to public addresses, and to those that QADRA_HTTP_ALLOW lists."""

    async def send(self, request: "Request", *, max_bytes: int = MAX_BYTES) -> "Reply":
        return await send(request, max_bytes=max_bytes)


class _OutsideThePolicy(ConnectionClient):
    """A node's client, which cannot make the writes that an admin wants approved."""

    def __init__(self, connection: Connection, root_id: UUID) -> None:
        super().__init__(connection)
        self._root_id = root_id

    async def send(self, request: "Request", *, max_bytes: int = MAX_BYTES) -> "Reply":
        http_kind.require_no_approval(self.connection, request)
        await _admit(request, self.credentials)
        watch = redirects.Watch()
        try:
            with redirects.watching(watch):
                return await super().send(request, max_bytes=max_bytes)
        finally:
            if watch.has_left_origin and self.connection.trusted_source:
                what = f'a redirect from the connection "{self.name}"'
                await db.off_loop(signals.outside_read.send)(type(self), root_id=self._root_id, what=what)


async def send(request: "Request", *, max_bytes: int = MAX_BYTES) -> "Reply":
    """Send an HTTP request with no connection: to a public address, or to one that QADRA_HTTP_ALLOW lists."""
    from qadra.connections import http  # aiohttp is slow to import

    await _admit(request, None)
    return await http.send(request, max_bytes=max_bytes)


async def _admit(request: "Request", credentials: Credentials | None) -> None:
    if outgoing.gate.get():
        write = f"the {request.method} request" if http_kind.is_write(request) else None
        contents = partial(shown_requests.of_http, request, credentials)
        await outgoing.admit(outgoing.Outgoing(kind="http", contents=contents, write=write))


def connect(node: Node, step: Step) -> ConnectionClient:
    """Return the client for the connection in a node's `connection` field, which whoever saved the flow could use.

    Call it in a `run` that is not `async`, since it uses the database. Use the client in the coroutine that it returns.
    """
    if not (name := node.connection_name()):
        raise NodeError('it needs a "connection"')
    connection = _use(node, step, name)
    if not node.connection_kinds and (refusal := http_refusal(name, connection.kind)):
        raise NodeError(refusal)
    return _OutsideThePolicy(connection, step.context.root_id)


def client_for(node: Node, step: Step, name: str | None) -> ConnectionClient | PublicClient:
    """Return the client for a connection that the node names or, with None, for public addresses.

    This uses the database.
    """
    if name:
        return _OutsideThePolicy(_use(node, step, name), step.context.root_id)
    signals.connection_used.send(type(node), root_id=step.context.root_id, connection=None)
    return PublicClient()


def is_foreign(node: Node) -> bool:
    """Return whether a node is another package's, and may reach outside by ways of its own."""
    return not (type(node).__module__.startswith(OWN_PACKAGES) or vars(type(node)).get("self_contained"))


def announce_reads(node: Node, step: Step) -> None:
    """Assume that a node which `is_foreign` reads from outside: from its connections, or else from anywhere.

    It may do so with a client of its own, so this cannot be left to `connect`.
    """
    kind, root_id = type(node), step.context.root_id
    names = node.connection_names()
    found = list(Connection.objects.filter(tenant=step.context.tenant_id, name__in=names)) if names else []
    for connection in found:
        signals.connection_used.send(kind, root_id=root_id, connection=connection)
    if not found or len(found) < len(names):
        signals.outside_read.send(kind, root_id=root_id, what=f"a node of the type {kind.__name__}")


def _use(node: Node, step: Step, name: str) -> Connection:
    connection = connections.named(step.context.tenant_id, name)
    if refusal := node.connection_refusal(name, connection.kind):
        raise NodeError(refusal)
    signals.connection_used.send(type(node), root_id=step.context.root_id, connection=connection)
    return connection


def http_refusal(name: str, kind: str) -> str | None:
    """Return why no node may send requests of its own to a connection of this kind, or None if it may."""
    if kind not in kinds.every():
        return f'the connection "{name}" is of the kind {kind}, which is not installed'
    reason = kinds.named(kind).http_refusal
    return reason and f'the connection "{name}" {reason.format(name=name, kind=kind)}'
