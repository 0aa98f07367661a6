"""The public Python API of agents. Everything else in this package is private.

See docs/agents.md and docs/tools-and-approvals.md.
"""

from typing import Any

from agents import asking
from agents.tools.contract import Allowlist, Arguments, Call, ConnectionTargets, OutcomeUnknown, Target, Tool, ToolError
from qadra.core import members
from qadra.core.schemas import parse

__all__ = [
    "Allowlist",
    "Arguments",
    "Call",
    "ConnectionTargets",
    "OutcomeUnknown",
    "Target",
    "Tool",
    "ToolError",
    "ask",
]


def ask(
    agent: str,
    question: str,
    *,
    connection: str | None = None,
    collection: str | list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    tenant: str = members.DEFAULT_TENANT,
    user: str | None = None,
) -> dict[str, Any]:
    """Ask an agent and return its run, as the API shows it, once that has ended or waits for an approval or a budget.

    It needs no worker. With no `user`, it asks as the system administrator. `collection` and `metadata` confine
    the agent to a part of the knowledge base.
    """
    actor = members.actor_named(tenant, user)
    request = parse(
        asking.AskRequest,
        {"question": question, "connection": connection, "collection": collection, "metadata": metadata},
    )
    return asking.ask(actor, agent, request).as_json()
