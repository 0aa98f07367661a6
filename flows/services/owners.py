"""Checking the names of a flow's owners, who are told when it fails."""

from collections.abc import Collection, Sequence

from qadra.core.errors import Invalid, did_you_mean
from qadra.core.models import Member, Tenant


def among(tenant: Tenant, names: Sequence[str]) -> list[str]:
    """Return those of these names that are members', once each and spelled as the members' are."""
    members = _member_names(tenant)
    return list(dict.fromkeys(filter(None, (_spelling(name, members) for name in names))))


def checked(tenant: Tenant, names: Sequence[str], *, current: Collection[str] | None) -> list[str]:
    """Return the names as `among` does, but refuse one that is no member's. An owner who has left since may stay."""
    known = {*_member_names(tenant), *(current or ())}
    found = []
    for name in names:
        if not (spelled := _spelling(name, known)):
            cause = f'names "{name}", who is not a member{did_you_mean(name, known)}'
            raise Invalid(f'"owners" {cause}', details={"owners": cause})
        found.append(spelled)
    return list(dict.fromkeys(found))


def _member_names(tenant: Tenant) -> set[str]:
    return set(Member.objects.filter(tenant=tenant, user__is_active=True).values_list("user__username", flat=True))


def _spelling(name: str, known: Collection[str]) -> str | None:
    return name if name in known else next((each for each in known if each.lower() == name.lower()), None)
