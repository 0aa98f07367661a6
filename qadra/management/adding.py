"""Adding a member from a command, which goes ahead with a user who exists and so must say who that was."""

from qadra.core import members
from qadra.core.models import Member, Tenant


def add_member(tenant: Tenant, username: str, roles: list[str]) -> tuple[Member, list[str]]:
    """Return the member, with notes on anything that whoever typed the name may not expect."""
    earlier = members.namesake(username)
    if earlier is None or tenant.members.filter(user__username=username).exists():
        return members.add(tenant, username, roles), []
    who = members.describe(earlier)
    member = members.add(tenant, username, roles)
    if member.user != earlier:
        return member, [f'made the new user "{username}", who is not {who}']
    notes = [f"added the existing user {who}; if you meant someone else, remove them and choose another name"]
    if earlier.has_usable_password() and not member.user.has_usable_password():
        notes.append("their old password no longer works")
    return member, notes
