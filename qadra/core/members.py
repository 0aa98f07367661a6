"""Tenants, and the people in them."""

import re
import secrets
from collections.abc import Iterable
from datetime import datetime

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from qadra.core import db
from qadra.core.actors import ADMIN, USER, Actor, check_roles
from qadra.core.errors import Conflict, Forbidden, Invalid, NotFound, did_you_mean
from qadra.core.jsonvalues import clean_text
from qadra.core.models import Identity, Member, Removal, Tenant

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
        member, is_new = Member.objects.select_for_update().get_or_create(tenant=tenant, user=user, defaults=defaults)
        member.roles = check_roles([*member.roles, *roles]) or [USER]
        member.save()
        if is_new:
            void_old_password(member)
    return member


def void_old_password(new: Member) -> None:
    """Void the password of a user who had been removed from every tenant, since the name may now be someone else's."""
    user = new.user
    if not user.is_superuser and user.removals.exists() and not user.memberships.exclude(pk=new.pk).exists():
        user.set_unusable_password()
        user.save(update_fields=["password"])


def admit(actor: Actor, tenant: Tenant, username: str, roles: Iterable[str], *, exists: bool = False) -> Member:
    """Add a member on an admin's behalf.

    A user who has the name already may be a stranger, so only a superuser adds them, and must say so with `exists`.
    """
    _require_admin(actor, tenant)
    with db.writing():
        if tenant.members.filter(user__username=username).exists():
            raise Conflict(f'"{username}" is a member already')
        if (user := namesake(username)) is None:
            if exists:
                raise NotFound(f'there is no user "{username}" yet; check the name, or untick "Existing user"')
        elif not actor.is_superuser:
            raise Conflict(f'the name "{username}" is taken; choose another, or ask a superuser to add that user')
        elif not exists or user.username != username:
            how = "" if user.username == username else f'spell it "{user}" and '
            raise Conflict(
                f"the name is taken by {describe(user)}. "
                f'For someone else, choose another name. For that same person, {how}tick "Existing user"'
            )
        return add(tenant, username, roles)


def namesake(username: str) -> User | None:
    """Return the user with this name, or else one whose name differs only in case."""
    return User.objects.filter(username=username).first() or User.objects.filter(username__iexact=username).first()


def describe(user: User) -> str:
    """Say who a user is. This names their tenants, so it is only for a superuser."""
    tenants = ", ".join(sorted(user.memberships.values_list("tenant__name", flat=True)))
    facts = ", ".join(filter(None, [user.email, "superuser" * user.is_superuser, "single sign-on" * uses_sso(user)]))
    elsewhere = "who was removed earlier" if user.removals.exists() else "who is in no tenant"
    return f'"{user}"{f" ({facts})" if facts else ""}, {f"a member of {tenants}" if tenants else elsewhere}'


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
    _require_can_manage(actor, member)
    if member.user == actor.user:
        raise Conflict("you cannot remove yourself; ask another admin")
    end(member)


def end(member: Member) -> None:
    """End a membership, with its tokens and whatever was issued for it before now. Every removal comes here."""
    with db.writing():
        user = User.objects.select_for_update().get(pk=member.user_id)
        # A superuser needs no membership, so the flag goes with their last, while its tenant's log can still show that.
        if user.is_superuser and not user.memberships.exclude(pk=member.pk).exists():
            user.is_superuser = False
            user.save(update_fields=["is_superuser"])
        Removal.objects.create(tenant=member.tenant, user=user)
        member.delete()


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
    require_strong_password(user, password)
    user.set_password(password)
    user.save(update_fields=["password"])
    return password


def require_strong_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None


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


def actor_for(user: AbstractBaseUser, *, signed_in_at: datetime | None = None, tenant: Tenant | None = None) -> Actor:
    """Return a user's actor in `tenant`, or else in the one that they last switched to or the first that they joined.

    A session gives `signed_in_at`, and gets no tenant from which the user has been removed since.
    """
    memberships = Member.objects.select_related("tenant", "user").filter(user=user.pk)
    if tenant:
        memberships = memberships.filter(tenant=tenant)
    usable = _open_to_session(memberships, signed_in_at)
    member = usable.order_by(F("chosen_at").desc(nulls_last=True), "created_at").first()
    if member is None:
        if memberships.exists():
            raise _sign_in_again()
        raise Forbidden(f"you are not a member of {tenant or 'any tenant'}; ask an admin to add you")
    return _active_actor(member)


def actor_named(tenant_name: str, username: str | None = None) -> Actor:
    """Return the named member's actor, or for None the system administrator. For commands and the Python API."""
    if username is not None and not username:
        raise Invalid("the user's name is empty; name a member, or leave it out to act as the system administrator")
    tenant = tenant_named(tenant_name)
    return Actor.system(tenant) if username is None else member_actor(tenant, username)


def member_actor(tenant: Tenant, username: str) -> Actor:
    """Return the named member's actor, which is never the system administrator."""
    return _active_actor(named(tenant, username))


def other_tenants(actor: Actor) -> QuerySet[Tenant]:
    return Tenant.objects.filter(members__user=actor.user).exclude(pk=actor.tenant.pk).order_by("name")


def switch(actor: Actor, tenant_name: str, *, signed_in_at: datetime) -> Member:
    wanted = Member.objects.filter(user=actor.user, tenant__name=clean_text(tenant_name))
    if (member := _open_to_session(wanted, signed_in_at).first()) is None:
        raise _sign_in_again() if wanted.exists() else NotFound("you are not a member of such a tenant")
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


def _open_to_session(memberships: QuerySet[Member], signed_in_at: datetime | None) -> QuerySet[Member]:
    if signed_in_at is None:
        return memberships
    removals = Removal.objects.filter(tenant=OuterRef("tenant"), user=OuterRef("user"), at__gte=signed_in_at)
    return memberships.filter(~Exists(removals))


def _sign_in_again() -> Forbidden:
    return Forbidden("you were removed from the tenant after this session began; sign out, and sign in again")


def _active_actor(member: Member) -> Actor:
    if not member.user.is_active:
        raise Forbidden(f'the user "{member.user}" is deactivated')
    return Actor.of(member)


def _require_admin(actor: Actor, tenant: Tenant) -> None:
    if not actor.is_superuser:
        actor.require(ADMIN, to="manage members")
        if tenant != actor.tenant:
            raise NotFound("there is no such tenant")


def _require_can_manage(actor: Actor, member: Member) -> None:
    _require_admin(actor, member.tenant)
    if member.user.is_superuser and not actor.is_superuser:
        raise Forbidden(f'"{member.user}" is a superuser, whom only a superuser may manage')
