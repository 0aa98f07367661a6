"""Who may see the contents of an execution, a run, a reply, a question or an approval. `withheld` alone decides."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from uuid import UUID

from django.contrib.auth.models import User

from flows.models import Execution
from flows.services import provenance
from flows.services.provenance import Kind, Source
from qadra import connections
from qadra.core.actors import OPERATOR, USER, Actor
from qadra.core.errors import Forbidden
from qadra.core.models import Member, Tenant

SourceCheck = Callable[[Tenant, Collection[str]], Callable[[Actor], Iterable[str]]]
"""A function that looks up some sources of one kind by their values. The function that it returns gives the values
that an actor may not read, so that one look-up serves many actors."""

NO_READER = "no_reader"
"""The code of the error that says that nobody who could be asked may read what an agent has read."""

HIDING_NOTHING = (Kind.UNTRUSTED, Kind.IN_INPUT)
"""The kinds of source for which nothing is withheld."""

WAIVED_IF_GRANTED = (Kind.CONNECTION, Kind.EXECUTION)
"""The kinds of source that withhold nothing from the member for whom they were read."""

EXECUTION_COLUMNS = ("root_id", "started_by", "is_agent_run", "is_trial")
"""The columns that `of_execution` reads."""


@dataclass(frozen=True, kw_only=True)
class Contents:
    """Something stored, as it stands to the actor who wants to see it."""

    subject_id: UUID
    """Whose provenance applies."""
    is_open: bool = True
    """Whether the actor's roles, or their part in it, let them see it if it has read nothing that is closed to them."""
    is_granted: bool = False
    """Whether what it has from connections and other executions was meant for the actor, whatever their roles."""
    also_from: Collection[Source] = ()
    """Sources that apply to this actor, beside those that are recorded."""


def withheld(actor: Actor, contents: Collection[Contents]) -> set[UUID]:
    """Return the subjects whose contents the actor may not see.

    Call this after reading the contents: the record that makes data private is written before the data itself.
    """
    if actor.is_system:
        return set()
    recorded = provenance.by_subject(each.subject_id for each in contents if each.is_open)
    needed: dict[UUID, set[Source]] = defaultdict(set)
    for each in contents:
        waived: tuple[str, ...] = WAIVED_IF_GRANTED if each.is_granted else ()
        waived += (Kind.IN_INPUT,)  # it bears only on the execution's questions
        needed[each.subject_id].update(each.also_from)
        needed[each.subject_id].update(
            source for source in recorded.get(each.subject_id, ()) if source.kind not in waived
        )
    closed = unreadable(actor, set().union(*needed.values()))
    return {each.subject_id for each in contents if not (each.is_open and closed.isdisjoint(needed[each.subject_id]))}


def unreadable(actor: Actor, sources: Iterable[Source]) -> set[Source]:
    return set() if actor.is_system else look_up(actor.tenant, sources)(actor)


def look_up(tenant: Tenant, sources: Iterable[Source]) -> Callable[[Actor], set[Source]]:
    """Read who may read these sources, and return a function that gives those which are closed to a member."""
    values = defaultdict(set)
    for kind, value in sources:
        values[kind].add(value)
    checks = {kind: _checks[kind](tenant, values[kind]) for kind in values}
    return lambda actor: {Source(kind, value) for kind, closed_to in checks.items() for value in closed_to(actor)}


def of_execution(actor: Actor, execution: Execution, *, calls: bool = False) -> Contents:
    """Return the contents of an execution's family or, with `calls`, those of its recorded calls.

    A flow has its author's authority over connections, and its state is for all who may manage it. What an agent
    reads on the way to its answer is only for its asker, and for those who could have read it themselves. So is
    what a trial reads, since nobody has put its node in a flow for others to use.
    """
    is_own = actor.is_user(execution.started_by_id)
    is_granted = is_own or not (calls or execution.is_agent_run or execution.is_trial)
    return Contents(subject_id=execution.root_id, is_open=is_own or actor.holds(OPERATOR), is_granted=is_granted)


def stranger(tenant: Tenant, role: str) -> Actor:
    """Return a member who has one role and no part in anything. What they may see, all holders of that role may."""
    return Actor(tenant=tenant, user=User(pk=0), roles=frozenset({USER, role}))


def require_reader(tenant: Tenant, sources: Collection[Source], role: str, *, excluded: Collection[str] = ()) -> None:
    """Refuse a request that would wait for nobody, since its sources are closed to all who hold its role."""
    closed_to = look_up(tenant, sources)
    if not closed_to(stranger(tenant, role)):
        return
    members = Member.objects.filter(tenant=tenant, user__is_active=True).select_related("tenant", "user")
    holders = (actor for actor in map(Actor.of, members) if actor.holds(role) and actor.name not in excluded)
    if all(map(closed_to, holders)):
        message = f"nobody was asked, since no other member with the role {role} may read all that the agent has read"
        raise Forbidden(message, code=NO_READER)


def add_check(kind: str, check: SourceCheck) -> None:
    """Say who may read a kind of source. Call this from the `ready` of the app that owns the sources."""
    _checks[kind] = check


def _other_owners(tenant: Tenant, user_ids: Collection[str]) -> Callable[[Actor], set[str]]:
    return lambda actor: set(user_ids) - {provenance.owner(actor.user.pk).value if actor.user else None}


def _closed_connections(tenant: Tenant, ids: Collection[str]) -> Callable[[Actor], set[str]]:
    """One that has been deleted no longer says who could use it, so it is closed to all."""
    existing = list(tenant.connections.filter(pk__in=ids))
    return lambda actor: set(ids) - {str(each.pk) for each in existing if connections.may_use(actor, each)}


def _closed_executions(tenant: Tenant, ids: Collection[str]) -> Callable[[Actor], set[str]]:
    """As with connections, one that has been deleted is closed to all."""
    existing = list(Execution.objects.filter(tenant=tenant, pk__in=filter(None, ids)).only(*EXECUTION_COLUMNS))

    def closed_to(actor: Actor) -> set[str]:
        hidden = withheld(actor, [of_execution(actor, execution) for execution in existing])
        return set(ids) - {str(execution.pk) for execution in existing if execution.root_id not in hidden}

    return closed_to


_checks: dict[str, SourceCheck] = {
    Kind.UNTRUSTED: lambda tenant, values: lambda actor: (),  # it bears on what may be done, and hides nothing
    Kind.OWNER: _other_owners,
    Kind.CONNECTION: _closed_connections,
    Kind.EXECUTION: _closed_executions,
}
