"""Who is acting, and what their roles allow."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from django.contrib.auth.models import User

from qadra.core import db
from qadra.core.errors import Forbidden, Invalid
from qadra.core.models import Member, Tenant

USER, OPERATOR, APPROVER, ADMIN = BUILT_IN_ROLES = ("user", "operator", "approver", "admin")
COMMAND_LINE = "command line"

_ROLES_QUERY = (
    "SELECT roles FROM members JOIN auth_user ON auth_user.id = user_id "
    "WHERE tenant_id = %s AND user_id = %s AND is_active"
)


@dataclass(frozen=True, kw_only=True)
class Actor:
    """Who acts within a tenant: a member with their roles, or the system administrator, who passes every check."""

    tenant: Tenant
    user: User | None
    roles: frozenset[str] = frozenset()
    is_system: bool = False

    def __post_init__(self) -> None:
        if self.is_system != (self.user is None):
            raise ValueError("an actor is either a user or Actor.system(tenant)")

    @classmethod
    def system(cls, tenant: Tenant) -> "Actor":
        """Return the system administrator, who acts through a command or the Python API and has no account."""
        return cls(tenant=tenant, user=None, is_system=True)

    @classmethod
    def of(cls, member: Member) -> "Actor":
        return cls(tenant=member.tenant, user=member.user, roles=with_implied(member.roles))

    def with_current_roles(self) -> "Actor | None":
        """Return this actor with only those of their roles that they still hold, or None if they are no member now."""
        if self.user is None:
            return self
        for (roles,) in db.sql(_ROLES_QUERY, self.tenant.pk, self.user.pk):
            return replace(self, roles=self.roles & with_implied(json.loads(roles)))
        return None

    @property
    def name(self) -> str | None:
        return self.user.username if self.user else None

    @property
    def recorded_name(self) -> str:
        """The name that records give for this actor."""
        return self.name or COMMAND_LINE

    @property
    def is_superuser(self) -> bool:
        """Whether this is the system administrator, at a terminal or signed in."""
        return self.user.is_superuser if self.user else self.is_system

    def is_user(self, user_id: int | None) -> bool:
        return self.user is not None and self.user.pk == user_id

    def holds(self, *roles: str) -> bool:
        """Return whether the actor holds any of these roles."""
        return self.is_system or not self.roles.isdisjoint(roles)

    def require(self, *roles: str, to: str) -> None:
        if not self.holds(*roles):
            raise Forbidden(f"you need the role {' or '.join(roles)} to {to}")


def check_roles(roles: Iterable[str]) -> list[str]:
    """Return the role names without repeats. Raise `Invalid` for one that is malformed."""
    unique = list(dict.fromkeys(roles))
    for role in unique:
        if not re.fullmatch(r"\w[\w.:-]{0,63}", role):
            raise Invalid(f'"{role}" cannot be a role: use up to 64 letters, digits, "_", "-", "." or ":"')
        if role not in BUILT_IN_ROLES and role.lower() in BUILT_IN_ROLES:
            raise Invalid(f'the role "{role}" is spelt "{role.lower()}"')
    return unique


def with_implied(granted: Iterable[str]) -> frozenset[str]:
    """Add implied roles: `admin` gives all built-in roles, and each of those gives `user`. Custom roles give none."""
    roles = set(granted)
    if ADMIN in roles:
        roles.update(BUILT_IN_ROLES)
    if not roles.isdisjoint(BUILT_IN_ROLES):
        roles.add(USER)
    return frozenset(roles)
