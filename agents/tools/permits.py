"""Deciding whether a tool call is allowed. Whatever is not listed is refused."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from django.db import InterfaceError, OperationalError

from agents.models.custom_agents import Agent
from agents.tools import conditions, reads, registry, restarted_children, rules
from agents.tools.call_log import CallRecorder
from agents.tools.contract import AgentCaller, Allowlist, Call, Caller, ConnectionTargets, Target, Tool, ToolError
from approvals.requests import Action
from approvals.signers import Signers
from flows.graph.templates import as_text
from flows.nodes.outgoing import Outgoing
from qadra.core import jsonvalues
from qadra.core.actors import OPERATOR
from qadra.core.errors import Forbidden, Invalid, QadraError, did_you_mean, first_few
from qadra.core.models import Connection
from qadra.core.schemas import parse

MAX_ARGUMENT_BYTES = 1_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Permit:
    """A call that the policy allows, with an approval if its tool's rule asks for one."""

    tool: Tool
    call: Call
    writes: bool
    """Whether the call may change something. If so, it is never repeated, even if it needs no approval."""
    asked_because: str | None
    """Why the call needs an approval, or None if it needs none."""
    signers: Signers

    @property
    def connection(self) -> Connection | None:
        return self.call.target.connection or self.tool.connection

    @property
    def needs_approval(self) -> bool:
        return self.asked_because is not None

    @property
    def is_private(self) -> bool:
        return self.tool.private or bool(self.connection and self.connection.roles)

    def action(self) -> Action:
        """Return the call as whoever approves it is shown it. If its tool's `effect` refuses it, that is traced."""
        try:
            exact = self.exact_action()
        except QadraError as error:
            CallRecorder(self.call.caller, self.tool.name, self.call.target.name, is_known=True).end(error=error)
            raise
        return replace(exact, details=self._preview() | self._files(), asked_because=self.asked_because or "")

    def exact_action(self) -> Action:
        """Return the parts of the call that an approval is bound to."""
        target, connection = self.call.target, self.connection
        on = f" on {target.value or target.name}" if target.name else ""
        through = f' at "{connection}" ({connection.address})' if connection else ""
        return Action(
            agent=self.call.caller.agent or "",
            tool=self.tool.name,
            target=target.name,
            arguments=_as_json(self.call.arguments),
            effect=self.tool.effect(self.call) if self.tool.effect else f"Call {self.tool.name}{on}{through}.",
        )

    def outgoing(self) -> Outgoing:
        """Return the call as its execution's gate takes it."""

        def contents() -> dict[str, Any]:
            call = {"tool": self.tool.name, "target": self.call.target.name, "arguments": _as_json(self.call.arguments)}
            return call | ({"effect": self.exact_action().effect} if self.writes else {})

        write = f'the call of "{self.tool.name}"' if self.writes else None
        return Outgoing(kind="tool", contents=contents, write=write, asked_because=self.asked_because)

    def _files(self) -> dict[str, Any]:
        labelled = self.tool.files(self.call) if self.tool.files else {}
        return {label: [file.reference() for file in files] for label, files in labelled.items()}

    def _preview(self) -> dict[str, str]:
        """Return the tool's preview. If that fails there is none, and the approver reads the arguments."""
        try:
            texts = self.tool.preview(self.call) if self.tool.preview else {}
            return jsonvalues.clean({str(label): as_text(text) for label, text in texts.items()})
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:  # its message could quote the arguments, which the log never holds
            log.warning('the preview of the tool "%s" failed with %s', self.tool.name, type(error).__name__)
            return {}


def permit(caller: Caller, name: str, target: str | None, arguments: dict[str, Any] | None) -> Permit:
    effective = rules.named(caller.actor.tenant, name)
    if reason := refusal(caller, effective, assigned_tools(caller)):
        raise Forbidden(reason, code="tool_refused")
    tool = effective.tool
    call = Call(caller=caller, target=allowed_target(caller, tool, target), arguments=valid_arguments(tool, arguments))
    reason = _reason_to_ask(effective.approval, call) if tool.risky else None
    if reason is None and effective.writes and _may_be_a_repeat(caller):
        reason = restarted_children.REASON
    return Permit(tool, call, effective.writes, reason, effective.signers)


def _may_be_a_repeat(caller: Caller) -> bool:
    root_id = reads.root_of(caller)
    return bool(
        caller.execution_id and root_id and restarted_children.earlier_attempt_wrote(caller.execution_id, root_id)
    )


def _reason_to_ask(rule: str, call: Call) -> str | None:
    untrusted = reads.untrusted(call.caller)
    values = {"arguments": _as_json(call.arguments), "target": call.target.name or None, "agent": call.caller.agent}
    if (reason := conditions.reason_to_ask(rule, values | {"untrusted": bool(untrusted)})) is None:
        return None
    read = f" Untrusted content came from {first_few(untrusted, 10)}." if untrusted else ""
    return jsonvalues.clean_text(reason + read)


def _as_json(arguments: Any) -> dict[str, Any]:
    return arguments if isinstance(arguments, dict) else arguments.model_dump(mode="json", by_alias=True)


def usable_tools(caller: Caller) -> list[rules.EffectiveTool]:
    """Return the tenant's tools that the policy lets this caller use."""
    tenant, assigned = caller.actor.tenant, assigned_tools(caller)
    found = rules.tools_for_agent(tenant, caller.agent, assigned) if caller.agent else rules.effective_tools(tenant)
    return [tool for tool in found.values() if not refusal(caller, tool, assigned)]


def assigned_tools(caller: Caller) -> Collection[str]:
    """Return the names of the tools that the caller's agent was given, unless it is a built-in one."""
    if isinstance(caller, AgentCaller) and caller.grant:
        return caller.grant.targets
    if not caller.agent or caller.agent in registry.BUILT_IN_AGENTS:
        return ()
    agent = Agent.objects.filter(tenant=caller.actor.tenant, name=caller.agent)
    return agent.values_list("tools", flat=True).first() or ()


def refusal(caller: Caller, effective: rules.EffectiveTool, assigned: Collection[str]) -> str | None:
    """Return the reason why this caller may not use the tool on any target, or None if they may use it."""
    tool = effective.tool
    if not effective.enabled:
        return f'the tool "{tool.name}" is turned off'
    if caller.agent and caller.agent not in tool.agents and tool.name not in assigned:
        return f'the agent "{caller.agent[:200]}" may not use the tool "{tool.name}"'
    if not caller.holds(tool.roles):
        return f'you need the role {" or ".join(tool.roles)} to use the tool "{tool.name}"'
    if tool.connection and not caller.reaches(tool.connection):
        return _connection_refusal(caller, tool.connection)
    if tool.risky and not caller.holds([OPERATOR]):
        return f'you need the role {OPERATOR} to request or use an approval for "{tool.name}"'
    return None


def _connection_refusal(caller: Caller, connection: Connection) -> str:
    if caller.execution_id:
        return f'the connection "{connection}" is only for some roles, so the node must name it in "connection"'
    return f'you need the role {" or ".join(connection.roles)} to use the connection "{connection}"'


def allowed_target(caller: Caller, tool: Tool, name: str | None) -> Target:
    if tool.targets is None:
        if name:
            raise Forbidden(f'the tool "{tool.name}" takes no target', code="target_refused")
        return Target(name="")
    allowed = {target.name: target for target in rules.targets(caller, tool)}
    if name in allowed:
        return allowed[name]
    for target in rules.all_targets(caller, tool) if caller.execution_id else ():
        if target.name == name and target.connection:
            raise Forbidden(_connection_refusal(caller, target.connection), code="target_refused")
    listed = f"; use one of: {', '.join(list(allowed)[:20])}" if allowed else ""
    if not allowed and isinstance(tool.targets, Allowlist):
        listed = "; the system administrator can add one with `qadra tool allow`"
    elif not allowed and isinstance(tool.targets, ConnectionTargets):
        listed = f'; there is no connection of the kind "{tool.targets.kind}" that it may use for you'
    if not name:
        raise Invalid(f'the tool "{tool.name}" needs a target{listed}')
    hint = did_you_mean(name, allowed) or listed
    raise Forbidden(f'"{name[:200]}" is not an allowed target of "{tool.name}"{hint}', code="target_refused")


def valid_arguments(tool: Tool, arguments: dict[str, Any] | None) -> Any:
    values = jsonvalues.clean(arguments or {}, max_bytes=MAX_ARGUMENT_BYTES)
    if not isinstance(tool.arguments, dict):
        try:
            return parse(tool.arguments, values)
        except Invalid as error:
            raise Invalid(f'the arguments of "{tool.name}": {error.message}', details=error.details) from None
    from qadra.core import json_schema  # jsonschema is slow to import

    try:
        fault = json_schema.value_error(values, tool.arguments)
    except json_schema.Uncheckable as error:
        raise ToolError(f'the arguments of "{tool.name}" cannot be checked: {error.message}') from None
    if fault:
        where = f'"{".".join(map(str, fault.absolute_path))}": ' if fault.absolute_path else ""
        raise Invalid(f'the arguments of "{tool.name}": {where}{fault.message[:300]}')
    return values
