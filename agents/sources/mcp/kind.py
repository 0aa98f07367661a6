"""The kind of connection `mcp`."""

import asyncio
from importlib import import_module

from qadra.connections.client import ConnectionClient
from qadra.connections.kinds import ConnectionKind


async def test(client: ConnectionClient) -> str:
    sessions = await asyncio.to_thread(import_module, "agents.sources.mcp.client")  # the SDK is slow to import
    count = len(await sessions.list_tools(client))
    return f"It offers {count} tool{'s' * (count != 1)}."


MCP = ConnectionKind(
    name="mcp",
    label="MCP",
    example_url="https://tracker.example/mcp",
    takes_oauth=True,
    is_secret_until_reviewed=True,
    test=test,
)
