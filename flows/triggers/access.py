"""Which triggers a member may see, and whom they may have one run as."""

from typing import Literal
from uuid import UUID

from django.db.models import QuerySet

from flows.services import access
from flows.triggers.mailbox.kind import IMAP
from flows.triggers.models import Trigger
from qadra import connections
from qadra.core import db, members
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.errors import Forbidden
from qadra.core.models import Connection, Member

Status = Literal["active", "paused", "blocked"]

RELATED = ("flow", "member__user", "member__tenant", "connection", "mailbox")
"""The rows that `status` reads."""


def triggers(actor: Actor) -> QuerySet[Trigger]:
    actor.require(OPERATOR, to="manage triggers")
    return Trigger.objects.filter(flow__tenant=actor.tenant).select_related(*RELATED)


def trigger(actor: Actor, trigger_id: UUID) -> Trigger:
    return db.one(triggers(actor).filter(pk=trigger_id), "trigger")


def roles_to_lend(actor: Actor, member: Member) -> list[str]:
    """Return the roles with which `actor` may have a trigger run as `member`.

    Editing a trigger amounts to acting as its member, so it needs the same permission as making them a token.
    """
    if member.user == actor.user:
        return sorted(actor.roles)  # a token that is limited to some roles lends only those
    if not actor.holds(ADMIN):
        raise Forbidden(f'only "{member.user}" or an admin may set up a trigger that runs as "{member.user}"')
    members.require_credential_access(actor, member)
    return sorted(Actor.of(member).roles)


def status(trigger: Trigger) -> tuple[Status, str | None]:
    """Return whether a trigger can start its flow and, if it is blocked, why not."""
    if not trigger.is_active:
        return "paused", None
    try:
        actor_for(trigger)
    except Forbidden as error:
        return "blocked", error.message
    if trigger.kind == "webhook" and not trigger.secret:
        return "blocked", "it has no secret yet; give it the one that the sender has issued"
    if trigger.kind == "mailbox" and trigger.mailbox.problem:
        return "blocked", trigger.mailbox.problem
    return "active", None


def actor_for(trigger: Trigger) -> Actor:
    """Return the actor that a trigger runs as now. Raise `Forbidden` if they have left, or lack a permission."""
    member = trigger.member
    if member is None or not member.user.is_active:
        raise Forbidden("the member that this trigger runs as has left; choose another")
    actor = Actor(tenant=member.tenant, user=member.user, roles=Actor.of(member).roles & set(trigger.roles))
    if not access.may_run(actor, trigger.flow):
        raise Forbidden(f'"{member.user}", whom the trigger runs as, may not start "{trigger.flow}"')
    if trigger.kind == "mailbox":
        _require_readable(actor, trigger.connection)
    return actor


def _require_readable(actor: Actor, connection: Connection | None) -> None:
    if connection is None or connection.kind != IMAP.name:
        raise Forbidden("the connection that this trigger reads has been removed; choose another")
    if not connections.may_use(actor, connection):
        raise Forbidden(f'"{actor.name}", whom the trigger runs as, may not use the connection "{connection}"')
