"""Whether enough members could decide an approval or answer a question, and if not, why not."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from django.contrib.auth.models import User

from flows.models import Execution, Question
from flows.nodes.asking import stored_names
from flows.nodes.contract import Ask
from flows.services import provenance, requesters, visibility
from flows.services.provenance import Source
from flows.services.visibility import HIDING_NOTHING, WAIVED_IF_GRANTED
from qadra.core.actors import OPERATOR, Actor, with_implied
from qadra.core.errors import Conflict, first_few
from qadra.core.models import Member, Tenant


class NobodyCanDecide(Conflict):
    code = "nobody_can_decide"


@dataclass(frozen=True, kw_only=True)
class Addressees:
    """Those to whom an approval or a question is put."""

    role: str
    """If it is empty, they are the execution's starter and the operators."""
    is_approval: bool
    needed: int = 1
    assignees: Collection[str] | None = None
    not_by: Collection[str] = ()
    starter_id: int | None = None
    requesters: Collection[str] = ()
    approved_by: Collection[str] = ()
    """The names of those who have approved. They are not counted in `needed`."""
    sources: Collection[Source] = ()
    """What they must be able to read."""


class _Member(NamedTuple):
    user_id: int
    name: str
    is_active: bool
    roles: list[str]


class Roster:
    """A tenant's members. They are read in one query, and only when they are first needed."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._holders: dict[str, list[_Member]] = {}

    def require(self, addressees: Addressees) -> None:
        """Refuse to ask if too few members could act."""
        if why := self._shortfall(addressees, _Readers(self._tenant, addressees.sources)):
            raise NobodyCanDecide(why)

    def problems(self, waiting: Mapping[UUID, Addressees]) -> dict[UUID, str]:
        """Return a sentence for each of these on which too few members could act now."""
        sources = {source for addressees in waiting.values() for source in addressees.sources}
        readers = _Readers(self._tenant, sources)
        found = ((id, self._shortfall(addressees, readers)) for id, addressees in waiting.items())
        return {id: f"{why[0].upper()}{why[1:]}." for id, why in found if why}

    def name_of(self, user_id: int | None) -> str | None:
        """Return the name of an active member, or None if the user is not one."""
        member = self._members.get(user_id)
        return member.name if member and member.is_active else None

    @cached_property
    def _members(self) -> dict[int | None, _Member]:
        rows = Member.objects.filter(tenant=self._tenant).order_by("user__username")
        return {row[0]: _Member(*row) for row in rows.values_list("user", "user__username", "user__is_active", "roles")}

    @cached_property
    def _by_name(self) -> Mapping[str, list[_Member]]:
        found = defaultdict(list)
        for member in self._members.values():
            found[member.name.lower()].append(member)
        return dict(found)

    def _holding(self, role: str) -> list[_Member]:
        if role not in self._holders:
            self._holders[role] = [each for each in self._members.values() if role in with_implied(each.roles)]
        return self._holders[role]

    def _candidates(self, to: Addressees) -> list[_Member]:
        if to.assignees is not None:
            return [member for name in to.assignees for member in self._by_name.get(name, ())]
        holders, starter = self._holding(to.role or OPERATOR), self._members.get(to.starter_id)
        return [starter, *holders] if starter and not to.role and starter not in holders else holders

    def _shortfall(self, to: Addressees, readers: "_Readers") -> str | None:
        left_out: dict[str, list[str]] = defaultdict(list)

        def able() -> Iterator[_Member]:
            for member in self._candidates(to):
                if why := _bar(member, to) or readers.bar(member, to):
                    left_out[why].append(member.name)
                else:
                    yield member

        if (count := len(list(islice(able(), to.needed)))) == to.needed:
            return None
        if strangers := [name for name in to.assignees or () if name not in self._by_name]:
            left_out["{is} not a member"] = strangers
        reasons = [_clause(names, why, to.role) for why, names in left_out.items()]
        if to.assignees is None:
            reasons.append(_no_others(to, are_some=bool(count or reasons)))
        elif not to.assignees:
            reasons.append('"assignees" came to no names')
        return f"{_headline(to, count)}: {'; '.join(reasons or ['nobody else is named'])}. {_advice(to)}"


class _Readers:
    """Which of some sources are closed to each member. Those of all the rows of a page are looked up together."""

    def __init__(self, tenant: Tenant, sources: Collection[Source]) -> None:
        self._tenant = tenant
        self._sources = {source for source in sources if source.kind not in HIDING_NOTHING}
        self._check = visibility.look_up(tenant, self._sources)
        self._closed: dict[int, set[Source]] = {}

    def bar(self, member: _Member, to: Addressees) -> str | None:
        waived = WAIVED_IF_GRANTED if member.user_id == to.starter_id else ()
        needed = {source for source in to.sources if source in self._sources and source.kind not in waived}
        return "may not read all that it draws on" if needed and needed & self._closed_to(member) else None

    def _closed_to(self, member: _Member) -> set[Source]:
        if member.user_id not in self._closed:
            user = User(pk=member.user_id, username=member.name)
            actor = Actor(tenant=self._tenant, user=user, roles=with_implied(member.roles))
            self._closed[member.user_id] = self._check(actor)
        return self._closed[member.user_id]


def require_for(execution: Execution, ask: Ask) -> None:
    """Refuse to open a question if fewer members could act on it than its `deciders`."""
    if ask.deciders is None or _is_for_command_line(execution, ask.role, ask.assignees):
        return
    is_approval = ask.kind == "approval"
    of_family = set() if ask.role else _closing(execution, provenance.sources([execution.root_id]))
    addressees = Addressees(
        role=ask.role or "",
        is_approval=is_approval,
        needed=ask.deciders,
        assignees=None if ask.assignees is None else stored_names(ask.assignees),
        not_by=stored_names(ask.not_by),
        starter_id=execution.started_by_id,
        requesters=requesters.of(execution.id).names if is_approval else (),
        sources=provenance.of_input(execution) | of_family,
    )
    Roster(execution.tenant).require(addressees)


def question_problems(roster: Roster, rows: Sequence[Question]) -> dict[UUID, str]:
    """Return why nobody can answer, for those of these open questions of the kind `input` of which that is so."""
    rows = [row for row in rows if not _is_for_command_line(row.execution, row.role, row.assignees)]
    read = provenance.by_subject({id for row in rows for id in (row.id, row.root_id)})
    return roster.problems(
        {
            row.id: Addressees(
                role=row.role,
                is_approval=False,
                assignees=row.assignees,
                not_by=row.not_by or (),
                starter_id=row.execution.started_by_id,
                sources=read[row.id] | (set() if row.role else _closing(row.execution, read[row.root_id])),
            )
            for row in rows
        }
    )


def _is_for_command_line(execution: Execution, role: str | None, assignees: Collection[str] | None) -> bool:
    """Return whether a question is for its execution's starter, and that is the system administrator, who stays."""
    return execution.roles is None and not role and assignees is None


def _closing(execution: Execution, read: Collection[Source]) -> set[Source]:
    """Return those of a family's sources that can keep it from an operator, and with it its questions with no role."""
    return {source for source in read if execution.is_agent_run or source.kind not in WAIVED_IF_GRANTED}


def _bar(member: _Member, to: Addressees) -> str | None:
    """Return what keeps a member from acting, with the verb's forms left for `_clause` to choose."""
    roles = with_implied(member.roles)
    if not member.is_active:
        return "{has} been deactivated"
    if to.role and to.role not in roles:
        return "{does} not hold the role {role}"
    if not to.role and OPERATOR not in roles and member.user_id != to.starter_id:
        return "did not start the execution, and {does} not hold the role operator"
    if member.name in to.requesters or (to.is_approval and member.user_id == to.starter_id):
        return "requested it"
    if member.name in to.approved_by:
        return "{has} approved it already"
    return '{is} in "not_by"' if member.name.lower() in to.not_by else None


def _clause(names: list[str], why: str, role: str) -> str:
    verbs = (
        {"is": "is", "has": "has", "does": "does"} if len(names) == 1 else {"is": "are", "has": "have", "does": "do"}
    )
    return f"{first_few(names, 5)} {why.format(role=role, **verbs)}"


def _headline(to: Addressees, able: int) -> str:
    if not able:
        return f"nobody can {'decide' if to.is_approval else 'answer'} this"
    more = " more" if to.approved_by else ""
    return f"this needs {to.needed}{more} approvals, and only {able} {'member' if able == 1 else 'members'} can decide"


def _no_others(to: Addressees, *, are_some: bool) -> str:
    holders = f"no {'other ' if are_some else ''}member holds the role {to.role or OPERATOR}"
    return holders if to.role or are_some else f"whoever started the execution has left, and {holders}"


def _advice(to: Addressees) -> str:
    if to.assignees is None:
        return f"An admin can give {'more members' if to.needed > 1 else 'someone'} the role {to.role or OPERATOR}"
    if to.role:
        return f"Names only narrow a role, so name members who hold the role {to.role}, or have an admin grant it"
    return 'Names only narrow who may answer, so set "role" to one that they hold'
