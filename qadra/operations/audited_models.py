"""What the audit log records."""

from agents.models.custom_agents import Agent
from agents.models.tools import AllowedTarget, ToolRule
from flows.models import Flow
from flows.notices.models import Hook
from flows.triggers.models import Trigger
from qadra.core.audit import watch
from qadra.core.models import Connection, Member, Token


def watch_all() -> None:
    watch(Flow, "flow", "name", "version", "is_active", "run_roles", "is_tool")
    watch(Member, "member", "roles")
    watch(Token, "token", "name", "member", "roles", "expires_at", "revoked_at", tenant="member.tenant_id")
    watch(Connection, "connection", "kind", "address", "secret", "plain", "roles", "tables")
    watch(ToolRule, "tool policy", "enabled", "risky", "agents", "roles")
    watch(AllowedTarget, "allowlist", "value", "connection")
    watch(Agent, "agent", "name", "instructions", "model", "tools", "roles", "max_turns")
    watch(Hook, "outgoing webhook", "host", "url", "secret", "role", "with_text")
    watch(Trigger, "trigger", "flow", "name", "is_active", "member", "cron", "auth", "secret", tenant="flow.tenant_id")
