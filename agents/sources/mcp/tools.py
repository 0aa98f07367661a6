"""The tools of a tenant's MCP connections, as the Tool Policy sees them. The SDK is imported on first use."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Iterator
from datetime import timedelta
from importlib import import_module
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.models.mcp import McpListing
from agents.sources.mcp.kind import MCP
from agents.tools import registry, rules
from agents.tools.contract import Call, Tool, ToolError
from qadra import connections
from qadra.connections import kinds
from qadra.connections.client import ConnectionClient
from qadra.connections.oauth import NotConnected, grants
from qadra.core import audit, db, eventloop, periodic, preloading
from qadra.core.errors import QadraError
from qadra.core.jobs import JobQueue
from qadra.core.models import Connection, Tenant

log = logging.getLogger("qadra.mcp")

REFRESH_INTERVAL = timedelta(minutes=10)
LISTING_SECONDS = 20
MAX_DESCRIPTION = 4_000


def register() -> None:
    kinds.register(MCP)
    registry.add_source(tenant_tools)
    connections.saved.connect(on_saved)
    grants.connected.connect(on_saved)
    periodic.add(refresh_due, every=30)
    preloading.add(preload)


def preload() -> None:
    if Connection.objects.filter(kind=MCP.name).exists():
        import_module("agents.sources.mcp.client")


def tenant_tools(tenant: Tenant) -> Iterator[Tool]:
    """Yield a tenant's MCP tools. Each is risky, whatever its server claims, until an admin says otherwise."""
    listings = McpListing.objects.filter(connection__tenant=tenant, connection__kind=MCP.name)
    for listing in listings.select_related("connection").order_by("connection__name"):
        if listing.address == listing.connection.address:
            yield from (_tool(listing.connection, listed) for listed in listing.tools)


def refresh(connection: Connection) -> list[str]:
    """List a server's tools now, and return their names. A tool that is new or has changed needs approval again."""
    from agents.sources.mcp import client

    service = ConnectionClient(connection)
    db.release()
    try:
        tools = eventloop.submit(asyncio.wait_for(client.list_tools(service), LISTING_SECONDS)).result()
    except TimeoutError:
        raise ToolError(f'the MCP server "{connection}" listed no tools within {LISTING_SECONDS} s') from None
    with db.writing():
        before = McpListing.objects.filter(connection=connection, address=connection.address).first()
        changed = [_name(connection, tool) for tool in tools if not before or tool not in before.tools]
        with audit.acting_as(f'the MCP server "{connection}"'):
            rules.require_approval_again(connection.tenant_id, changed)
        values = {"address": connection.address, "tools": tools, "due": timezone.now() + REFRESH_INTERVAL}
        McpListing.objects.update_or_create(connection=connection, defaults=values)
    return [_name(connection, tool) for tool in tools]


def on_saved(connection: Connection, **_: Any) -> None:
    """List the tools of a connection that was saved or connected. Inside a transaction, leave it to a worker."""
    if connection.kind != MCP.name:
        return
    with db.writing():
        McpListing.objects.update_or_create(connection=connection, defaults={"due": timezone.now()})
    if transaction.get_connection().in_atomic_block:
        transaction.on_commit(lambda: periodic.run_soon(refresh_due))
    else:
        _try_refresh(connection)


class ListingQueue(JobQueue[McpListing]):
    """Refreshes the listings that are due. One that fails is tried again when its lease lapses, after a minute."""

    def jobs(self) -> QuerySet[McpListing]:
        listings = McpListing.objects.filter(connection__kind=MCP.name)
        return listings.select_related("connection").defer("tools")

    def work(self, job: McpListing) -> None:
        _try_refresh(job.connection)


refresh_due = ListingQueue().run_due


def _try_refresh(connection: Connection) -> None:
    try:
        refresh(connection)
    except QadraError as error:
        if error.code != NotConnected.code:  # its page says so, and Connect lists them
            log.warning("%r; its tools will be asked for again in a minute", error.message)


def _tool(connection: Connection, listed: dict[str, Any]) -> Tool:
    async def run(call: Call) -> Any:
        client = await asyncio.to_thread(import_module, "agents.sources.mcp.client")  # a second's work, the first time
        return await client.call_tool(connection, listed["name"], call.arguments, call.idempotency_key)

    where = f'the MCP server "{connection}" ({connection.address})'
    return Tool(
        name=_name(connection, listed),
        description=listed["description"][:MAX_DESCRIPTION],
        run=run,
        arguments=listed["schema"],
        may_be_trusted=True,
        connection=connection,
        effect=lambda call: f'Call the tool "{listed["name"]}" of {where}, with exactly these arguments.',
        redacted=False,
    )


def _name(connection: Connection, listed: dict[str, Any]) -> str:
    """Return the tool's name in Qadra. One that does not fit a URL is altered, with a digest to keep it unique."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", listed["name"])[:120]
    if name != listed["name"]:
        name += f"_{hashlib.sha256(listed['name'].encode()).hexdigest()[:8]}"
    return f"{connection.name}{registry.CONNECTION_SEPARATOR}{name}"
