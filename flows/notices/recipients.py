"""Who gets a notice. The inbox decides who can act, so a notice never reaches further than the form it links to."""

from collections.abc import Collection, Iterator, Sequence
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet

from flows.models import Flow, Question
from flows.notices.models import Notice
from qadra.core.actors import ADMIN, OPERATOR, Actor
from qadra.core.models import Member
from qadra.web import inbox

BATCH = 500


def for_wait(notice: Notice) -> list[User]:
    """Return those to tell of what waits. With no role and no assignees, that is its starter, or else the operators."""
    everyone = list(_members(notice.tenant_id))
    if (named := assignees(notice)) is not None:
        return _able([member for member in everyone if member.user.username.lower() in named], notice)
    starters = [] if notice.role else [member for member in everyone if member.user_id == notice.starter_id]
    return _able(starters, notice) or _able(_holders(everyone, notice.role or OPERATOR), notice)


def for_failure(tenant_id: UUID, flow_id: UUID | None, starter_id: int | None) -> list[User] | None:
    """Return the first of these among whom anyone has an address: the flow's owners, the starter, admins, operators.

    Return None for a flow whose list of owners is empty, which is how its authors ask for no email.
    """
    reachable = list(_members(tenant_id).exclude(user__email=""))
    flow = Flow.objects.filter(pk=flow_id).values_list("owners", "created_by").first() if flow_id else None
    names, creator_id = flow or (None, None)
    if names == []:
        return None
    if names is None:
        owners = [member for member in reachable if member.user_id == creator_id]
    else:
        wanted = {name.lower() for name in names}
        owners = [member for member in reachable if member.user.username.lower() in wanted]
    starters = [member for member in reachable if member.user_id == starter_id]
    found = owners or starters or _holders(reachable, ADMIN) or _holders(reachable, OPERATOR)
    return [member.user for member in found]


def assignees(notice: Notice) -> list[str] | None:
    return Question.objects.filter(pk=notice.subject_id).values_list("assignees", flat=True).first()


def actors(tenant_id: UUID, usernames: Collection[str]) -> list[Actor]:
    """Return those of these users who are still members, with the roles that they hold now."""
    return [Actor.of(member) for member in _members(tenant_id).filter(user__username__in=usernames)]


def still_waiting(notices: Sequence[Notice], people: Sequence[Actor]) -> list[Notice]:
    """Return the notices whose items any of these people can still act on."""
    unseen = {notice.subject_id for notice in notices}
    for actor in people:
        unseen -= set(_in_inbox(actor, list(unseen)))
    return [notice for notice in notices if notice.subject_id not in unseen]


def _members(tenant_id: UUID) -> QuerySet[Member]:
    active = Member.objects.filter(tenant=tenant_id, user__is_active=True)
    return active.select_related("user", "tenant").order_by("user__username")


def _holders(members: list[Member], role: str) -> list[Member]:
    return [member for member in members if Actor.of(member).holds(role)]


def _able(members: list[Member], notice: Notice) -> list[User]:
    return [member.user for member in members if still_waiting([notice], [Actor.of(member)])]


def _in_inbox(actor: Actor, ids: list[UUID]) -> Iterator[UUID]:
    for start in range(0, len(ids), BATCH):
        yield from (item.id for item in inbox.items(actor, ids[start : start + BATCH]))
