"""Turning the identity provider's claims into a user, their tenants and their roles."""

import hashlib
import re
from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import Max, QuerySet

from qadra.core import audit, db, members
from qadra.core.actors import Actor, check_roles
from qadra.core.errors import Conflict, Forbidden, Unauthenticated
from qadra.core.models import Identity, Member, Removal

EVERYONE = "*"
PROVIDER = "identity provider"

Grants = dict[str, list[str]]
"""Roles, by the name of their tenant."""


def sign_in(claims: dict[str, Any]) -> User:
    """Return the user for these claims. Their memberships follow the claims, even when those now grant nothing."""
    grants, user = _grants(claims), _find_user(claims)
    if grants or user:
        user = _provision(claims, grants)
    if not (grants and user and user.is_active):
        raise _no_role()
    return user


def actor_for(claims: dict[str, Any]) -> Actor:
    """Return a bearer JWT's actor, with the JWT's roles. It may carry fewer than a sign-in, so none is revoked."""
    if not (grants := _grants(claims)):
        raise _no_role()
    tenant, roles = next(iter(grants.items()))
    identity = {"user__identity__issuer": settings.QADRA_OIDC_ISSUER, "user__identity__subject": claims["sub"]}
    memberships = Member.objects.select_related("tenant", "user").filter(tenant__name=tenant, **identity)
    member = memberships.first()
    # After the member is read, so a removal that comes between the two is seen, and is not undone below.
    _require_issued_after(Removal.objects.filter(tenant__name=tenant, **identity), claims)
    if member is None:
        _provision(claims, {tenant: roles}, only_add=True)
        member = memberships.get()
    if not member.user.is_active:
        raise _no_role()
    member.roles = [*_local_roles(member), *roles]
    return Actor.of(member)


def link(user: User, subject: str) -> None:
    """Let the provider's account with this `sub` sign in as an existing user."""
    values = {"issuer": settings.QADRA_OIDC_ISSUER, "subject": subject}
    with db.writing():
        if other := Identity.objects.filter(**values).exclude(user=user).first():
            raise Conflict(f'that subject signs in as "{other.user}" already')
        Identity.objects.update_or_create(user=user, defaults=values)


def missing_claims(claims: dict[str, Any]) -> list[str]:
    """Return the names of the claims that QADRA_OIDC_ROLES depends on, and that these lack."""
    roles = settings.QADRA_OIDC_ROLES
    needed = {
        settings.QADRA_OIDC_GROUPS_CLAIM: any(group != EVERYONE for group in roles),
        settings.QADRA_OIDC_TENANT_CLAIM: any("/" not in entry for entries in roles.values() for entry in entries),
    }
    return [name for name, is_needed in needed.items() if name and is_needed and _claim(claims, name) is None]


def require_no_overage(claims: dict[str, Any]) -> None:
    """Raise if the provider says that it left out a claim that is needed. Read as empty, it would take roles away."""
    for name in missing_claims(claims):
        if name in (claims.get("_claim_names") or ()) or (name == "groups" and claims.get("hasgroups")):
            raise Forbidden(
                f'the identity provider left the claim "{name}" out of your token, as Entra ID does for someone in '
                "over 200 groups, so your roles are unknown. Nothing was changed. Ask the system administrator to "
                "have it send only the groups that are assigned to Qadra, or app roles",
                code="claims_overage",
            )


def _require_issued_after(removals: QuerySet[Removal], claims: dict[str, Any]) -> None:
    if (removed_at := removals.aggregate(last=Max("at"))["last"]) is None:
        return
    if not isinstance(issued_at := claims.get("iat"), int | float):
        raise Unauthenticated('you were once removed from the tenant, so your JWT needs an "iat" to show its age')
    if issued_at <= removed_at.timestamp():
        raise Unauthenticated("the bearer token was issued before you were removed from the tenant")


def _grants(claims: dict[str, Any]) -> Grants:
    require_no_overage(claims)
    tenant_claim = settings.QADRA_OIDC_TENANT_CLAIM
    claimed_tenants = _claim_values(claims, tenant_claim) if tenant_claim else [members.DEFAULT_TENANT]
    groups, grants = {EVERYONE, *_claim_values(claims, settings.QADRA_OIDC_GROUPS_CLAIM)}, Grants()
    for group, entries in settings.QADRA_OIDC_ROLES.items():
        for entry in entries if group in groups else ():
            named, _, role = entry.rpartition("/")
            for tenant in [named] if named else claimed_tenants:
                grants[tenant] = check_roles([*grants.get(tenant, ()), role])
    return grants


def _claim(claims: dict[str, Any], name: str) -> Any:
    """Return a claim, found by its whole name or else by a path such as `realm_access.roles`."""
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _claim_values(claims: dict[str, Any], name: str) -> list[str]:
    found = _claim(claims, name)
    return [str(item) for item in (found if isinstance(found, list) else [found]) if isinstance(item, str | int)]


def _find_user(claims: dict[str, Any]) -> User | None:
    return User.objects.filter(identity__issuer=settings.QADRA_OIDC_ISSUER, identity__subject=claims["sub"]).first()


def _provision(claims: dict[str, Any], grants: Grants, *, only_add: bool = False) -> User:
    user = _find_user(claims) or _create_user(claims)
    with db.writing(), audit.acting_as(PROVIDER):
        user = User.objects.select_for_update().get(pk=user.pk)
        for name, roles in grants.items():
            tenant = members.tenant_named(name, create=True)
            member = tenant.members.filter(user=user).first() or Member(tenant=tenant, user=user, by_provider=True)
            local_roles = _local_roles(member)
            member.provided_roles = [role for role in roles if role not in local_roles]
            member.roles = [*local_roles, *member.provided_roles]
            is_new = member._state.adding
            member.save()
            if is_new:
                members.void_old_password(member)
        email = str(claims.get("email") or "")
        is_unverified = claims.get("email_verified") in (False, "false")  # some providers send it as text
        if not is_unverified and email != user.email and re.fullmatch(r"[!-~]{1,64}@[!-~]{1,180}", email):
            user.email = email
            user.save(update_fields=["email"])
        for member in () if only_add else user.memberships.exclude(tenant__name__in=grants):
            if member.by_provider:
                members.end(member)
            else:
                member.roles, member.provided_roles = _local_roles(member), []
                member.save()
    return user


def _local_roles(member: Member) -> list[str]:
    return [role for role in member.roles if role not in member.provided_roles]


def _create_user(claims: dict[str, Any]) -> User:
    """Create a user for new claims. A name or an email proves nothing, so an existing user is never reused."""
    subject = claims["sub"]
    wanted = re.sub(r"[^\w.@+-]", "-", str(claims.get("preferred_username") or claims.get("email") or subject))[:140]
    is_taken = User.objects.filter(username__iexact=wanted).exists()
    distinct = f"{wanted}-{hashlib.sha256(f'{settings.QADRA_OIDC_ISSUER} {subject}'.encode()).hexdigest()[:8]}"
    try:
        with db.writing():
            user = User.objects.create(username=distinct if is_taken else wanted, password=make_password(None))
            Identity.objects.create(user=user, issuer=settings.QADRA_OIDC_ISSUER, subject=subject)
    except IntegrityError:
        if existing := _find_user(claims):  # their first two requests came together
            return existing
        raise Conflict(f'the name "{wanted}" has just been taken; try again') from None
    return user


def _no_role() -> Forbidden:
    return Forbidden("your account at the identity provider has no role in Qadra; ask the system administrator")
