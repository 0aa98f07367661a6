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


def for_waits(tenant_id: UUID, notices: Sequence[Notice]) -> dict[UUID, list[User]]:
    """Return those to tell of what waits, by the notice's id. Each member's inbox is asked once for them all.

    With no role and no assignees, that is the starter if they can act, or else the operators.
    """
    if not notices:
        return {}
    questions = Question.objects.filter(pk__in=[notice.subject_id for notice in notices])
    named = dict(questions.values_list("pk", "assignees"))
    found: dict[UUID, list[User]] = {notice.id: [] for notice in notices}
    for member in _members(tenant_id):
        actor = Actor.of(member)
        likely = [notice for notice in notices if _is_meant_for(actor, notice, named.get(notice.subject_id))]
        for notice in still_waiting(likely, [actor]):
            found[notice.id].append(member.user)
    for notice in notices:
        if not notice.role and named.get(notice.subject_id) is None:
            found[notice.id] = [user for user in found[notice.id] if user.pk == notice.starter_id] or found[notice.id]
    return found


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


def _is_meant_for(actor: Actor, notice: Notice, named: list[str] | None) -> bool:
    if named is not None:
        return actor.recorded_name.lower() in named
    return actor.holds(notice.role or OPERATOR) or (not notice.role and actor.is_user(notice.starter_id))


def _in_inbox(actor: Actor, ids: list[UUID]) -> Iterator[UUID]:
    for start in range(0, len(ids), BATCH):
        yield from (item.id for item in inbox.items(actor, ids[start : start + BATCH]))
