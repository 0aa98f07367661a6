"""What the audit log records."""

from uuid import UUID

from django.contrib.auth.models import User

from agents.models.custom_agents import Agent
from agents.models.tools import AllowedTarget, ToolRule
from flows.models import Flow
from flows.notices.models import Hook
from flows.spend.models import Budget
from flows.triggers.models import Trigger
from qadra.core import members
from qadra.core.audit import watch
from qadra.core.models import Connection, Identity, Member, Token


def watch_all() -> None:
    options = ("is_active", "run_roles", "is_tool", "title", "owners", "requires_approval")
    watch(Flow, "flow", "name", "description", "version", *options)
    watch(Member, "member", "roles")
    watch(User, "user", "username", "password", "email", "is_superuser", "is_active", tenant=_tenants_of)
    watch(Identity, "identity", "user", "issuer", "subject", tenant=lambda identity: _tenants_of(identity.user))
    watch(Token, "token", "name", "member", "roles", "expires_at", "revoked_at", tenant="member.tenant_id")
    reach = ("kind", "address", "secret", "plain", "is_trusted", "rate")
    watch(Connection, "connection", *reach, "roles", "tables", "options", "trusted_source")
    approval = ("risky", "approval_when", "approver_role", "approvals", "read_only", "trusted_source")
    watch(ToolRule, "tool policy", "enabled", *approval, "agents", "roles", "assistant_files_and_stops")
    watch(AllowedTarget, "allowlist", "value", "connection")
    watch(
        Agent,
        "agent",
        "name",
        "description",
        "instructions",
        "model",
        "tools",
        "collections",
        "roles",
        "max_turns",
        "files_and_stops",
    )
    watch(Hook, "outgoing webhook", "host", "url", "secret", "role", "with_text", "format", "on")
    watch(Budget, "budget", "usd", "flow_name")
    trigger = ("flow", "name", "is_active", "member", "roles", "input", "condition", "key")
    schedule, webhook = ("cron", "timezone", "missed"), ("auth", "header", "delivery_id", "secret", "reply_seconds")
    mailbox = ("connection", "folder", "poll_seconds")
    watch(Trigger, "trigger", *trigger, *schedule, *webhook, *mailbox, "trusted_source", tenant="flow.tenant_id")


def _tenants_of(user: User) -> list[UUID]:
    """Return the ids of the tenants whose logs show a change to a user. A superuser in none acts in the default one."""
    own = list(user.memberships.values_list("tenant", flat=True))
    return own or ([members.tenant_named(members.DEFAULT_TENANT).pk] if user.is_superuser else [])
