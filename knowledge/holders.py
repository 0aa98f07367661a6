"""Whether anybody holds the roles that a document or a fact is for."""

from collections.abc import Iterable
from functools import cached_property

from knowledge import audiences
from knowledge.models import Audience
from qadra.core.actors import BUILT_IN_ROLES, with_implied
from qadra.core.errors import did_you_mean
from qadra.core.models import Member, Tenant


class Holders:
    """The roles of a tenant's active members. They are read in one query, and only when they are first needed."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant

    def warning(self, roles: Iterable[str]) -> str | None:
        """Return a warning that names those of these roles, other than built-in ones, which nobody holds."""
        unheld = [role for role in roles if role not in BUILT_IN_ROLES and role not in self._held]
        notes = (f'no member holds the role "{role}"{did_you_mean(role, self._held)}' for role in unheld)
        return "\n".join(notes) or None

    def warning_for(self, audience: Audience) -> str | None:
        return self.warning(audiences.roles_of(audience))

    def admits_nobody(self, audience: Audience) -> bool:
        return bool(audience.rule) and not any(audiences.matches(audience, each) for each in self._entries)

    @cached_property
    def _members(self) -> list[tuple[int, frozenset[str]]]:
        rows = Member.objects.filter(tenant=self._tenant, user__is_active=True).values_list("user", "roles")
        return [(user_id, with_implied(roles)) for user_id, roles in rows]

    @cached_property
    def _held(self) -> set[str]:
        return {role for _, roles in self._members for role in roles}

    @cached_property
    def _entries(self) -> list[set[str]]:
        return [audiences.entries_for(user_id, roles) for user_id, roles in self._members]
