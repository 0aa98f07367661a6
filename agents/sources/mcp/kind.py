"""The kind of connection `mcp`."""

from qadra.connections.kinds import ConnectionKind

MCP = ConnectionKind(name="mcp", label="MCP", example_url="https://tracker.example/mcp", takes_oauth=True)
