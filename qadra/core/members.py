"""Tenants, and the people in them."""

import re
import secrets
from collections.abc import Iterable

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import F, QuerySet
from django.utils import timezone

from qadra.core import db
from qadra.core.actors import ADMIN, USER, Actor, check_roles
from qadra.core.errors import Conflict, Forbidden, Invalid, NotFound, did_you_mean
from qadra.core.jsonvalues import clean_text
from qadra.core.models import Identity, Member, Tenant

DEFAULT_TENANT = "default"


def tenant_named(name: str, *, create: bool = False) -> Tenant:
    if tenant := Tenant.objects.filter(name=name).first():
        return tenant
    if not (create or name == DEFAULT_TENANT):
        known = Tenant.objects.values_list("name", flat=True)
        raise NotFound(f'there is no tenant "{name}"{did_you_mean(name, known)}')
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise Invalid(f'"{name}" cannot name a tenant: use up to 64 letters, digits, "_" or "-"')
    return Tenant.objects.get_or_create(name=name)[0]


def add(tenant: Tenant, username: str, roles: Iterable[str] = ()) -> Member:
    """Make the user and the membership if they are new, and grant these roles on top of any held."""
    roles = check_roles(roles)
    if not re.fullmatch(r"[\w.@+-]{1,150}", username):
        raise Invalid(f'"{username}" cannot name a user: use up to 150 letters, digits and @ . + - _')
    with db.writing():
        user, _ = User.objects.get_or_create(username=username, defaults={"password": make_password(None)})
        defaults = {"roles": roles or [USER]}
        member, _ = Member.objects.select_for_update().get_or_create(tenant=tenant, user=user, defaults=defaults)
        member.roles = check_roles([*member.roles, *roles]) or [USER]
        member.save()
    return member


def admit(actor: Actor, tenant: Tenant, username: str, roles: Iterable[str]) -> Member:
    """Add a member on an admin's behalf. Only a superuser may add an existing user, who may be another tenant's."""
    _require_admin(actor, tenant)
    with db.writing():
        if tenant.members.filter(user__username=username).exists():
            raise Conflict(f'"{username}" is a member already')
        if not actor.is_superuser and User.objects.filter(username__iexact=username).exists():
            raise Conflict(f'the name "{username}" is taken; choose another, or ask a superuser to add that user')
        return add(tenant, username, roles)


def set_roles(actor: Actor, member: Member, roles: Iterable[str]) -> None:
    _require_can_manage(actor, member)
    roles = check_roles(roles)
    if not roles:
        raise Invalid("a member needs at least one role")
    if member.user == actor.user and ADMIN in member.roles and ADMIN not in roles:
        raise Conflict("you cannot give up the role admin yourself; ask another admin")
    if kept := [role for role in member.provided_roles if role not in roles]:
        raise Conflict(f"the role {kept[0]} comes from the identity provider; take it away there")
    member.roles = roles
    member.save(update_fields=["roles"])


def remove(actor: Actor, member: Member) -> None:
    """Remove a member and their tokens. A superuser needs no membership, so the flag is cleared with their last."""
    _require_can_manage(actor, member)
    if member.user == actor.user:
        raise Conflict("you cannot remove yourself; ask another admin")
    with db.writing():
        member.delete()
        User.objects.filter(pk=member.user_id, memberships=None).update(is_superuser=False)


def require_credential_access(actor: Actor, member: Member) -> None:
    """Raise unless `actor` may get this member's password or token. It must open nothing beyond the actor's tenant."""
    _require_can_manage(actor, member)
    if actor.is_superuser or member.user == actor.user:
        return
    if uses_sso(member.user):
        raise Forbidden(f'"{member.user}" uses single sign-on, so only a superuser may give them credentials')
    if Member.objects.filter(user=member.user).exclude(pk=member.pk).exists():
        raise Forbidden(f'"{member.user}" is in another tenant too, so only a superuser may give them credentials')


def named(tenant: Tenant, username: str) -> Member:
    member = tenant.members.select_related("user").filter(user__username=username).first()
    if member is None:
        raise NotFound(f'the tenant "{tenant}" has no member "{username}"')
    return member


def set_password(user: User, password: str | None = None) -> str:
    """Set this password, or a generated one, and return it."""
    password = secrets.token_urlsafe(15) if password is None else password
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])
    return password


def create_first_admin() -> str | None:
    """Create the superuser `admin` if the installation has no admin who can sign in. Returns the new password."""
    tenant = tenant_named(DEFAULT_TENANT)
    with db.writing():
        Tenant.objects.select_for_update().get(pk=tenant.pk)
        if User.objects.filter(is_superuser=True).exists():
            return None
        everyone = Member.objects.select_related("user")
        if any(ADMIN in member.roles and member.user.has_usable_password() for member in everyone):
            return None
        # An `admin` that somebody made already keeps the roles and the password that they gave it.
        if User.objects.filter(username="admin").exists():
            return None
        user = add(tenant, "admin", [ADMIN]).user
        user.is_superuser = True
        user.save(update_fields=["is_superuser"])
        return set_password(user)


def actor_for(user: AbstractBaseUser) -> Actor:
    """Return a signed-in user's actor, in the tenant that they last switched to or else the first that they joined."""
    memberships = Member.objects.select_related("tenant", "user").filter(user=user.pk)
    member = memberships.order_by(F("chosen_at").desc(nulls_last=True), "created_at").first()
    if member is None:
        raise Forbidden("you are not a member of any tenant; ask an admin to add you")
    return Actor.of(member)


def actor_named(tenant_name: str, username: str | None = None) -> Actor:
    """Return the named member's actor, or with no name the system administrator. For commands and the Python API."""
    tenant = tenant_named(tenant_name)
    return Actor.of(named(tenant, username)) if username else Actor.system(tenant)


def other_tenants(actor: Actor) -> QuerySet[Tenant]:
    return Tenant.objects.filter(members__user=actor.user).exclude(pk=actor.tenant.pk).order_by("name")


def switch(actor: Actor, tenant_name: str) -> Member:
    member = Member.objects.filter(user=actor.user, tenant__name=clean_text(tenant_name)).first()
    if member is None:
        raise NotFound("you are not a member of such a tenant")
    with db.one_write():
        Member.objects.filter(pk=member.pk).update(chosen_at=timezone.now())
    return member


def uses_sso(user: User) -> bool:
    """Return whether the user signs in through the identity provider."""
    return Identity.objects.filter(user=user).exists()


def can_sign_in(user: User) -> bool:
    return user.has_usable_password() or uses_sso(user)


def set_email(user: User, address: str) -> None:
    try:
        User._meta.get_field("email").clean(address, user)
    except ValidationError:
        raise Invalid(f'"{address}" is not an email address') from None
    user.email = address
    user.save(update_fields=["email"])


def _require_admin(actor: Actor, tenant: Tenant) -> None:
    if not actor.is_superuser:
        actor.require(ADMIN, to="manage members")
        if tenant != actor.tenant:
            raise NotFound("there is no such tenant")


def _require_can_manage(actor: Actor, member: Member) -> None:
    _require_admin(actor, member.tenant)
    if member.user.is_superuser and not actor.is_superuser:
        raise Forbidden(f'"{member.user}" is a superuser, whom only a superuser may manage')
