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

SourceCheck = Callable[[Actor, Collection[str]], Iterable[str]]
"""A function that is given the values of some sources of one kind, and returns those that the actor may not read."""

NO_READER = "no_reader"
"""The code of the error that says that nobody who could be asked may read what an agent has read."""

EXECUTION_COLUMNS = ("root_id", "started_by", "is_agent_run")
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
        waived: tuple[str, ...] = (Kind.CONNECTION, Kind.EXECUTION) if each.is_granted else ()
        waived += (Kind.IN_INPUT,)  # it bears only on the execution's questions
        needed[each.subject_id].update(each.also_from)
        needed[each.subject_id].update(
            source for source in recorded.get(each.subject_id, ()) if source.kind not in waived
        )
    closed = unreadable(actor, set().union(*needed.values()))
    return {each.subject_id for each in contents if not (each.is_open and closed.isdisjoint(needed[each.subject_id]))}


def unreadable(actor: Actor, sources: Iterable[Source]) -> set[Source]:
    values = defaultdict(set)
    for kind, value in () if actor.is_system else sources:
        values[kind].add(value)
    return {Source(kind, value) for kind in values for value in _checks[kind](actor, values[kind])}


def of_execution(actor: Actor, execution: Execution, *, calls: bool = False) -> Contents:
    """Return the contents of an execution's family or, with `calls`, those of its recorded calls.

    A flow has its author's authority over connections, and its state is for all who may manage it. What an agent
    reads on the way to its answer is only for its asker, and for those who could have read it themselves.
    """
    is_own = actor.is_user(execution.started_by_id)
    is_granted = is_own or not (calls or execution.is_agent_run)
    return Contents(subject_id=execution.root_id, is_open=is_own or actor.holds(OPERATOR), is_granted=is_granted)


def stranger(tenant: Tenant, role: str) -> Actor:
    """Return a member who has one role and no part in anything. What they may see, all holders of that role may."""
    return Actor(tenant=tenant, user=User(pk=0), roles=frozenset({USER, role}))


def require_reader(tenant: Tenant, sources: Collection[Source], role: str, *, excluded: Collection[str] = ()) -> None:
    """Refuse a request that would wait for nobody, since its sources are closed to all who hold its role."""
    if not unreadable(stranger(tenant, role), sources):
        return
    members = Member.objects.filter(tenant=tenant, user__is_active=True).select_related("tenant", "user")
    holders = (actor for actor in map(Actor.of, members) if actor.holds(role) and actor.name not in excluded)
    if all(unreadable(actor, sources) for actor in holders):
        message = f"nobody was asked, since no other member with the role {role} may read all that the agent has read"
        raise Forbidden(message, code=NO_READER)


def add_check(kind: str, check: SourceCheck) -> None:
    """Say who may read a kind of source. Call this from the `ready` of the app that owns the sources."""
    _checks[kind] = check


def _other_owners(actor: Actor, user_ids: Collection[str]) -> set[str]:
    return set(user_ids) - {provenance.owner(actor.user.pk).value if actor.user else None}


def _closed_connections(actor: Actor, ids: Collection[str]) -> set[str]:
    """One that has been deleted no longer says who could use it, so it is closed to all."""
    existing = actor.tenant.connections.filter(pk__in=ids)
    return set(ids) - {str(connection.pk) for connection in existing if connections.may_use(actor, connection)}


def _closed_executions(actor: Actor, ids: Collection[str]) -> set[str]:
    """As with connections, one that has been deleted is closed to all."""
    existing = list(Execution.objects.filter(tenant=actor.tenant, pk__in=filter(None, ids)).only(*EXECUTION_COLUMNS))
    hidden = withheld(actor, [of_execution(actor, execution) for execution in existing])
    return set(ids) - {str(execution.pk) for execution in existing if execution.root_id not in hidden}


_checks: dict[str, SourceCheck] = {
    Kind.UNTRUSTED: lambda actor, values: (),  # it bears on what may be done, and hides nothing
    Kind.OWNER: _other_owners,
    Kind.CONNECTION: _closed_connections,
    Kind.EXECUTION: _closed_executions,
}
