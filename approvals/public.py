"""The public Python API of approvals. Everything else in this package is private. See docs/tools-and-approvals.md."""

from typing import Any
from uuid import UUID

from approvals import access, presenters, requests
from qadra.core import members
from qadra.core.actors import Actor

__all__ = ["approve", "get", "reject"]


def get(approval_id: UUID, *, tenant: str = members.DEFAULT_TENANT) -> dict[str, Any]:
    """Return the approval as the API shows it."""
    actor = members.actor_named(tenant)
    return presenters.approval(actor, access.approval(actor, approval_id)).as_json()


def approve(approval_id: UUID, *, user: str, comment: str = "", tenant: str = members.DEFAULT_TENANT) -> None:
    """Approve as this member, who needs the approval's role and must not be the one who requested it."""
    requests.decide(_member(tenant, user), approval_id, approve=True, comment=comment)


def reject(approval_id: UUID, *, user: str, comment: str = "", tenant: str = members.DEFAULT_TENANT) -> None:
    requests.decide(_member(tenant, user), approval_id, approve=False, comment=comment)


def _member(tenant: str, user: str) -> Actor:
    return members.member_actor(members.tenant_named(tenant), user)
