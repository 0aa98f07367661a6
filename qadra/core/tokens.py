"""Bearer tokens. They are long and random, so a fast hash is enough and a lookup is one indexed read."""

import hashlib
import secrets
from collections.abc import Iterable

from django.db.models import QuerySet
from django.utils import timezone

from qadra.core.actors import Actor, check_roles
from qadra.core.models import Member, Token

PREFIX_LENGTH = 14


def create(member: Member, *, name: str = "", roles: Iterable[str] = ()) -> tuple[Token, str]:
    """The stored token, and its secret, which cannot be had again."""
    secret = f"qadra_{secrets.token_hex(24)}"
    token = member.tokens.create(
        name=name[:100], prefix=secret[:PREFIX_LENGTH], digest=_digest(secret), roles=check_roles(roles)
    )
    return token, secret


def revoke(tokens: QuerySet[Token]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def actor_for(authorization: str) -> Actor | None:
    """Whom the value of an `Authorization` header stands for."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() != "bearer":
        return None
    usable = Token.objects.filter(revoked_at=None, member__user__is_active=True)
    token = usable.select_related("member__tenant", "member__user").filter(digest=_digest(secret.strip())).first()
    return Actor.of(token.member, limit_to=token.roles) if token else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
