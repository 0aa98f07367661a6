from collections.abc import Awaitable, Iterable
from functools import partial
from typing import Annotated, Any

from pydantic import Field, model_validator

from agents.nodes import tool_checks
from agents.sources.sql import tools as sql
from agents.tools import policy, rules
from agents.tools.contract import Caller
from agents.tools.node_calls import NodeCall
from agents.tools.permits import Permit
from agents.tools.registry import CONNECTION_SEPARATOR
from approvals import node as approval_node
from approvals import requests
from approvals.models import ApprovalStatus
from flows.graph.keys import Name, widget
from flows.graph.spec import Finding, Seconds
from flows.graph.templates import Text
from flows.nodes.asking import after
from flows.nodes.basic import Object
from flows.nodes.contract import Ask, Done, Node, Step
from qadra.core.actors import Actor


class Tool(Node):
    """Calls a tool, under the Tool Policy.

    If the tool's rule says so, it first asks for an approval of this exact call, and waits; each `retry` then asks
    again. A write that may have happened is never repeated by itself. On `rejected` and `expired` the result is
    `{status, decided_by, comment}`, with `decisions` if the rule names its approvers' role or number.
    """

    category = "Agents"
    keywords = ("action", "mcp", "sql")
    fixed_handles = (None, ApprovalStatus.REJECTED.value, ApprovalStatus.EXPIRED.value)
    headline = ("tool", "target")
    result = "the tool's result"

    tool: Annotated[Name, widget("tool")] = Field(description="Its name, as `qadra tool list` gives it.")
    agent: Annotated[Name | None, widget("agent")] = Field(None, description="Call it as this agent, if it may.")
    target: Text | None = Field(None, description="One of the tool's allowed targets.")
    connection: Annotated[Name | None, widget("connection")] = Field(
        None, description="The target's, if it is only for some roles and neither `tool` nor `target` spells it out."
    )
    arguments: Object = Field(Object({}), description="For `sql_query`: `sql`, and its values in `parameters`.")
    reason: Annotated[Text, widget("multiline")] = Field(Text(""), description="Why, for whoever approves it.")
    expires_seconds: Seconds | None = Field(None, description="How long an approval may take. By default, a day.")

    @model_validator(mode="after")
    def _pastes_nothing_into_sql(self) -> "Tool":
        query = self.arguments.source.get("sql") if isinstance(self.arguments.source, dict) else None
        text = Text(query) if self.tool in ("sql_query", "sql_execute") and isinstance(query, str) else None
        if text is not None and not (text.is_literal or text.is_whole):
            raise ValueError(
                'arguments: a value pasted into SQL can change the query; write :name, and give it in "parameters"'
            )
        return self

    def connection_name(self) -> str | None:
        if self.connection:
            return self.connection
        named = self.target.source if self.target and self.target.is_literal else None
        if rules.acts_on_connections(self.tool):
            return named
        if self.tool in sql.NAMES:
            return None if named == sql.DEMO else named
        return self.tool.partition(CONNECTION_SEPARATOR)[0] if CONNECTION_SEPARATOR in self.tool else None

    def option_naming(self, connection: str) -> str | None:
        return "connection" if self.connection else "tool" if CONNECTION_SEPARATOR in self.tool else "target"

    def tenant_warnings(self, actor: Actor) -> Iterable[Finding]:
        call = tool_checks.WrittenCall(self.tool, self.agent, self.target, self.connection_name(), self.arguments)
        return tool_checks.warnings(actor, call)

    def run(self, step: Step) -> Ask | Awaitable[Done | Ask]:
        return NodeCall(
            step=step,
            caller=self._caller(step),
            tool=self.tool,
            target=self.target.render(step.scope) if self.target else None,
            arguments=self.arguments.fill(step),
            ask=partial(self._ask, step),
            finish=step.done,
        ).start()

    def _ask(self, step: Step, permit: Permit) -> Ask:
        seconds = self.expires_seconds
        expires_at = after(seconds.render(step.scope)) if seconds else requests.default_expiry()
        reason = self.reason.render(step.scope)
        return approval_node.ask(
            step,
            permit.call.caller.actor,
            permit.action(),
            signers=permit.signers,
            reason=reason,
            expires_at=expires_at,
        )

    def resume(self, step: Step, reply: Any) -> Done | Awaitable[Done]:
        decided = approval_node.decision(reply)
        if decided["status"] != ApprovalStatus.APPROVED:
            return step.done(approval_node.refusal_of_call(step, reply), handle=decided["status"])
        assert step.wait_id
        return _done(step, policy.call_approved(self._caller(step), step.wait_id, idempotency_key=step.idempotency_key))

    def _caller(self, step: Step) -> Caller:
        context = step.context
        return Caller(
            actor=context.actor(),
            agent=self.agent,
            execution_id=context.execution_id,
            root_id=context.root_id,
            granted=self.connection_name(),
        )


async def _done(step: Step, call: Awaitable[Any]) -> Done:
    return step.done(await call)
