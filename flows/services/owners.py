"""Checking the names of a flow's owners, who are told when it fails."""

from collections.abc import Collection, Sequence

from qadra.core.errors import did_you_mean
from qadra.core.models import Member, Tenant


def look_up(tenant: Tenant, names: Sequence[str], *, current: Collection[str] | None) -> tuple[list[str], list[str]]:
    """Return the names that are members', once each and spelled as theirs are, and a problem for each of the others.

    A `current` owner who has left since may stay.
    """
    known = {*_member_names(tenant), *(current or ())}
    spelled = {name: _spelling(name, known) for name in names}
    problems = [
        f'names "{name}", who is not a member{did_you_mean(name, known)}' for name in spelled if not spelled[name]
    ]
    return list(dict.fromkeys(filter(None, spelled.values()))), problems


def _member_names(tenant: Tenant) -> set[str]:
    return set(Member.objects.filter(tenant=tenant, user__is_active=True).values_list("user__username", flat=True))


def _spelling(name: str, known: Collection[str]) -> str | None:
    return name if name in known else next((each for each in known if each.lower() == name.lower()), None)
