import json
from typing import Any
from uuid import UUID

from agents.sources.mcp import tools as mcp
from agents.sources.mcp.kind import MCP
from agents.tools import allowlists, direct, rules
from qadra import connections
from qadra.core import jsonvalues
from qadra.core.commands import Subcommands
from qadra.core.errors import Invalid
from qadra.core.schemas import parse


class Command(Subcommands):
    help = "List and call tools, and set which need an approval and the targets that they may act on."

    def add_actions(self) -> None:
        self.action("list", self.list).add_argument("--agent", help="only those that this agent may use")
        allow, disallow = self.action("allow", self.allow), self.action("disallow", self.disallow)
        for parser in (allow, disallow):
            parser.add_argument("tool", metavar="TOOL")
            parser.add_argument("target", metavar="TARGET", help="the name that callers give")
        allow.add_argument("value", metavar="VALUE", nargs="?", default="", help="a path, a query… (default: TARGET)")
        allow.add_argument("--connection", metavar="NAME", help="default: the only one of the kind that the tool needs")
        rule = self.action("set", self.set)
        rule.add_argument("tool", metavar="TOOL")
        rule.add_argument("--approval", choices=["always", "never"], required=True, help="whether each call needs one")
        call = self.action("call", self.call)
        call.add_argument("tool", metavar="TOOL")
        call.add_argument("target", metavar="TARGET", nargs="?")
        call.add_argument("--arguments", metavar="JSON", default="{}")
        call.add_argument("--agent")
        call.add_argument("--approval", metavar="ID", type=UUID, help="for a risky tool")
        self.action("refresh", self.refresh).add_argument("connection", metavar="CONNECTION")

    def list(self, agent: str | None, **_: Any) -> None:
        """List the tools, with their policy and their targets."""
        rows = [tool.as_json() for tool in direct.tools(self.actor(), agent)]
        self.report_list(rows, ["name", "enabled", "risky", "agents", "roles", "targets"], empty="There are none.")

    def allow(self, tool: str, target: str, value: str, connection: str | None, **_: Any) -> None:
        """Let a tool act on a target, or redefine the target of this name."""
        saved = allowlists.allow(self.actor(), tool, target, value, connection)
        connection_name = saved.connection and saved.connection.name
        result = {"tool": tool, "target": target, "value": saved.value, "connection": connection_name}
        self.report(result, f"{tool} may act on {target}{f': {value}' if value else '.'}")

    def disallow(self, tool: str, target: str, **_: Any) -> None:
        """Take a target off a tool's allowlist."""
        allowlists.disallow(self.actor(), tool, target)
        self.report({"tool": tool, "target": target}, f"{tool} may no longer act on {target}.")

    def set(self, tool: str, approval: str, **_: Any) -> None:
        """Say whether a tool's calls need an approval."""
        rule = rules.set_approval(self.actor(), tool, needed=approval == "always")
        self.report({"tool": tool, "risky": rule.risky}, f"{tool} needs {'an' if rule.risky else 'no'} approval.")

    def call(self, tool: str, arguments: str, approval: UUID | None, **options: Any) -> None:
        """Call a tool, under the Tool Policy."""
        fields = jsonvalues.clean({"agent": options["agent"], "target": options["target"]})
        fields |= {"arguments": jsonvalues.loads(arguments), "approval_id": approval}
        request = parse(direct.ExecuteToolRequest, fields)
        response = direct.execute(self.actor(), tool, request)
        self.report(response.as_json(), json.dumps(response.result, indent=2, ensure_ascii=False))

    def refresh(self, connection: str, **_: Any) -> None:
        """Ask an MCP connection's server for its tools now."""
        server = connections.named(self.actor().tenant.id, connection)
        if server.kind != MCP.name:
            raise Invalid(f'the connection "{connection}" is {server.kind}, not mcp')
        names = mcp.refresh(server)
        self.report({"connection": connection, "tools": names}, "\n".join(names) or "It offers no tools.")
