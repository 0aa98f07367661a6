"""Rules that say who may read something.

A rule is a set of clauses, and a reader must match every one. A document's has one clause, or none for everyone.
What a flow drew from several documents has the clauses of them all.
"""

import hashlib
from collections.abc import Iterable

from django.contrib.auth.models import User

from knowledge.models import Audience
from knowledge.selection import DEFAULT_COLLECTION
from qadra.core import jsonvalues, members
from qadra.core.actors import Actor, check_roles
from qadra.core.errors import Conflict
from qadra.core.models import Tenant

Rule = frozenset[frozenset[str]]

EVERYONE: Rule = frozenset()
ROLE, USER = "role:", "user:"


def rule_for(tenant: Tenant, roles: Iterable[str] = (), users: Iterable[str] = ()) -> Rule:
    """Return a rule that admits holders of any of these roles and these users, or with neither the whole tenant."""
    clause = {f"{ROLE}{role}" for role in check_roles(roles)}
    clause |= {f"{USER}{members.named(tenant, name).user_id}" for name in users}
    return frozenset([frozenset(clause)]) if clause else EVERYONE


def changed(tenant: Tenant, audience: Audience, roles: Iterable[str] | None, users: Iterable[str] | None) -> Rule:
    """Return an audience's rule with other roles or users. None keeps those, including users who have since left."""
    if roles is None and users is None:
        return rule_of(audience)
    if len(audience.rule) > 1 and (roles is None or users is None):
        raise Conflict(f"its readers are {describe(audience)}; to change those, give both the roles and the users")
    clause = frozenset(f"{USER}{user_id}" for user_id in (_entries(audience, USER) if users is None else ()))
    clause = clause.union(*rule_for(tenant, roles_of(audience) if roles is None else roles, users or ()))
    return frozenset([clause]) if clause else EVERYONE


def rule_of(audience: Audience) -> Rule:
    return frozenset(map(frozenset, audience.rule))


def all_of(rules: Iterable[Rule]) -> Rule:
    clauses = {clause for rule in rules for clause in rule}
    return frozenset(clause for clause in clauses if not any(other < clause for other in clauses))


def is_within(narrow: Rule, wide: Rule) -> bool:
    """Return whether `wide` admits everyone whom `narrow` admits."""
    return all(any(narrower <= clause for narrower in narrow) for clause in wide)


def admits(audience: Audience, actor: Actor) -> bool:
    if audience.tenant_id != actor.tenant.id:
        return False
    if actor.is_system:
        return True
    return matches(audience, entries_for(actor.user.pk if actor.user else None, actor.roles))


def entries_for(user_id: int | None, roles: Iterable[str]) -> set[str]:
    """Return the entries of a rule that a member matches."""
    return {f"{USER}{user_id}", *(f"{ROLE}{role}" for role in roles)}


def matches(audience: Audience, entries: set[str]) -> bool:
    return not any(entries.isdisjoint(clause) for clause in audience.rule)


def get_or_create(tenant: Tenant, rule: Rule, collection: str = DEFAULT_COLLECTION) -> Audience:
    """Return the Audience row for a rule, creating it if needed. Call this inside a write transaction."""
    clauses = sorted(map(sorted, rule))
    digest = hashlib.sha256(jsonvalues.dumps(clauses).encode()).hexdigest()
    return Audience.objects.get_or_create(
        tenant=tenant, collection=collection, digest=digest, defaults={"rule": clauses}
    )[0]


def roles_of(audience: Audience) -> list[str]:
    return _entries(audience, ROLE)


def usernames(audiences: Iterable[Audience]) -> dict[str, str]:
    """Return the usernames that these audiences name, by user id. A list fetches them once for all its rows."""
    ids = {user_id for audience in audiences for user_id in _entries(audience, USER)}
    return {str(pk): name for pk, name in User.objects.filter(pk__in=ids).values_list("pk", "username")}


def users_of(audience: Audience, known: dict[str, str] | None = None) -> list[str]:
    known = usernames([audience]) if known is None else known
    return sorted(known[user_id] for user_id in _entries(audience, USER) if user_id in known)


def describe(audience: Audience, known: dict[str, str] | None = None) -> str:
    known = usernames([audience]) if known is None else known
    names = {f"{USER}{user_id}": f"@{name}" for user_id, name in known.items()}
    clauses = (" or ".join(names.get(entry, entry.removeprefix(ROLE)) for entry in clause) for clause in audience.rule)
    return ", and also ".join(clauses) or "everyone"


def _entries(audience: Audience, prefix: str) -> list[str]:
    entries = {entry for clause in audience.rule for entry in clause}
    return sorted(entry.removeprefix(prefix) for entry in entries if entry.startswith(prefix))
