"""Who gets a notice. The inbox decides who can act, so a notice never reaches further than the form it links to."""

from django.db.models import QuerySet

from flows.notices.models import Notice
from qadra.core.actors import OPERATOR, Actor
from qadra.core.models import Member
from qadra.web import inbox


def for_notice(notice: Notice) -> list[Member]:
    """Return the members to notify. A question with no role goes to its starter, or to operators if they cannot act."""
    everyone = list(_members(notice).order_by("user__username"))
    starters = [member for member in everyone if member.user_id == notice.starter_id]
    if not notice.role and starters and _can_act(starters[0], notice):
        return starters
    holders = (member for member in everyone if Actor.of(member).holds(notice.role or OPERATOR))
    return [member for member in holders if _can_act(member, notice)]


def still_waits(notice: Notice, usernames: list[str]) -> bool:
    """Return whether any of these users can still act on the notice."""
    return any(_can_act(member, notice) for member in _members(notice).filter(user__username__in=usernames))


def _members(notice: Notice) -> QuerySet[Member]:
    return Member.objects.filter(tenant=notice.tenant_id, user__is_active=True).select_related("user", "tenant")


def _can_act(member: Member, notice: Notice) -> bool:
    return next(inbox.items(Actor.of(member), [notice.id]), None) is not None
