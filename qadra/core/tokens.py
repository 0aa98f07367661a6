"""Bearer tokens. They are long and random, so a fast hash is enough and a lookup is one indexed read."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Iterator
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from qadra.core import columns, db
from qadra.core.actors import Actor, check_roles, with_implied
from qadra.core.dependents import Dependents
from qadra.core.errors import Invalid, Unauthenticated
from qadra.core.models import Member, Tenant, Token

PREFIX_LENGTH = 14
MAX_DAYS = 36_500

_USABLE = (
    "FROM tokens JOIN members ON members.id = member_id JOIN tenants ON tenants.id = tenant_id "
    "JOIN auth_user ON auth_user.id = user_id "
    "WHERE digest = %s AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > %s) AND is_active"
)


def create(member: Member, *, name: str = "", roles: Iterable[str] = (), days: int | None = None) -> tuple[Token, str]:
    """Create a token, and return it with its secret, which is not stored. Without `days` it does not expire."""
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise Invalid(f"a token lasts from 1 to {MAX_DAYS:,} days")
    secret = f"qadra_{secrets.token_hex(24)}"
    with db.writing():
        token = member.tokens.create(
            name=name[:100],
            prefix=secret[:PREFIX_LENGTH],
            digest=_digest(secret),
            roles=check_roles(roles),
            expires_at=timezone.now() + timedelta(days=days) if days else None,
        )
    return token, secret


def owned_by(actor: Actor) -> QuerySet[Token]:
    return Token.objects.filter(member__tenant=actor.tenant, member__user=actor.user)


def revoke(tokens: QuerySet[Token]) -> int:
    with db.writing():
        for token in (usable := list(tokens.filter(revoked_at=None))):
            token.revoked_at = timezone.now()
            token.save(update_fields=["revoked_at"])
    return len(usable)


def dependents(member: Member) -> Iterator[Dependents]:
    active = (f"{token.name} {token}".strip() for token in member.tokens.all() if token.status == "active")
    yield Dependents.named("Tokens that stop working", active)


def authenticate(secret: str) -> Actor:
    """Return a token's actor. Every request reads it anew, so that a revocation or a change of roles holds at once."""
    tenants, users = columns.of(Tenant), columns.of(User)
    statement = f"SELECT tokens.roles, members.roles, {tenants.qualified_names}, {users.qualified_names} {_USABLE}"
    for row in db.sql(statement, _digest(secret), timezone.now()):
        tenant, user = tenants.instance(row, 2), users.instance(row, 2 + tenants.count)
        limit, held = (with_implied(json.loads(roles)) for roles in row[:2])
        return Actor(tenant=tenant, user=user, roles=held & (limit or held))
    raise Unauthenticated("the bearer token is unknown, expired or revoked")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
