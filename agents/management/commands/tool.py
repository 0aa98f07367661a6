import json
from argparse import BooleanOptionalAction
from typing import Any
from uuid import UUID

from agents.sources.mcp import tools as mcp
from agents.sources.mcp.kind import MCP
from agents.tools import allowlists, direct, rules
from agents.tools.conditions import ALWAYS, NEVER
from approvals.signers import DEFAULT
from qadra import connections
from qadra.core import jsonvalues
from qadra.core.commands import Subcommands
from qadra.core.errors import Invalid
from qadra.core.schemas import parse

_RULE = ("approval", "approver_role", "approvals", "enabled", "read_only", "trusted_source")


class _OrAnExpression(list[str]):
    """The words that `--approval` takes. Any other text is an expression, which is checked when it is saved."""

    def __contains__(self, value: object) -> bool:
        return True


class Command(Subcommands):
    help = "List and call tools, and set which need an approval and the targets that they may act on."

    def add_actions(self) -> None:
        listing = self.action("list", self.list)
        listing.add_argument("--agent", help="only those that this agent may use")
        listing.add_argument("--search", metavar="WORDS", default="", help="in a tool's name or description")
        allow, disallow = self.action("allow", self.allow), self.action("disallow", self.disallow)
        for parser in (allow, disallow):
            parser.add_argument("tool", metavar="TOOL")
            parser.add_argument("target", metavar="TARGET", help="the name that callers give")
        allow.add_argument("value", metavar="VALUE", nargs="?", default="", help="a path, a query… (default: TARGET)")
        allow.add_argument("--connection", metavar="NAME", help="default: the only one of the kind that the tool needs")
        rule = self.action("set", self.set)
        rule.add_argument("tool", metavar="TOOL")
        rule.add_argument(
            "--approval",
            choices=_OrAnExpression([ALWAYS, NEVER]),
            metavar="always|never|EXPRESSION",
            help="which calls need one; an expression reads arguments, target, agent and untrusted",
        )
        rule.add_argument("--approver-role", metavar="ROLE", help="who must approve a call (at first: approver)")
        rule.add_argument("--approvals", metavar="N", type=int, help="how many different people must (at first: 1)")
        switch = rule.add_mutually_exclusive_group()
        switch.add_argument("--enabled", action="store_const", const=True, help="turn it on")
        switch.add_argument("--disabled", dest="enabled", action="store_const", const=False, help="turn it off")
        rule.add_argument(
            "--read-only", action=BooleanOptionalAction, help="it changes nothing, so a call may be repeated"
        )
        rule.add_argument(
            "--trusted-source", action=BooleanOptionalAction, help="what it gives does not make an execution untrusted"
        )
        call = self.action("call", self.call)
        call.add_argument("tool", metavar="TOOL")
        call.add_argument("target", metavar="TARGET", nargs="?")
        call.add_argument("--arguments", metavar="JSON", default="{}")
        call.add_argument("--agent")
        call.add_argument("--approval", metavar="ID", type=UUID, help="for a risky tool")
        self.action("refresh", self.refresh).add_argument("connection", metavar="CONNECTION")

    def list(self, agent: str | None, search: str, **_: Any) -> None:
        """List the tools, with their policy and their targets."""
        rows = [tool.as_json() for tool in direct.tools(self.actor(), agent, search)]
        self.report_list(
            rows,
            ["name", "enabled", "approval", "approver_role", "approvals", "agents", "roles", "targets"],
            empty="There are none.",
        )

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

    def set(self, tool: str, **options: Any) -> None:
        """Change a tool's rule. What is left out stays as it is."""
        given = {name: options[name] for name in _RULE if options[name] is not None}
        if not given:
            flags = "--approval, --approver-role, --approvals, --enabled, --disabled, --read-only or --trusted-source"
            raise Invalid(f"say what to change: {flags}")
        actor = self.actor()
        changed = rules.change(actor, tool, parse(rules.RuleChange, jsonvalues.clean(given)))
        now, wanted = direct.response(actor, changed), "an approval" if changed.signers == DEFAULT else changed.signers
        needs = {ALWAYS: wanted, NEVER: "no approval"}.get(now.approval, f"{wanted} when `{now.approval}`")
        facts = {
            f"{tool} needs {needs}.": True,
            "It is turned off.": not now.enabled,
            "It only reads.": now.read_only,
            "What it gives is trusted.": now.trusted_source,
        }
        result = {"tool": tool, **now.model_dump(include={"risky", *_RULE})}
        self.report(result, " ".join(fact for fact, holds in facts.items() if holds))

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
