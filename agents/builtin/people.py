"""What an agent puts to people: approvals and questions.

The model's words may quote anything that it has read. So each request gets a copy of the agent's provenance, and
reaches only those who may read all of that.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any
from uuid import UUID

from pydantic import Field

from agents.builtin.context import RunContext
from agents.tools import policy, reads
from agents.tools.contract import AgentCaller, Arguments
from approvals import node as approval_node
from approvals import requests
from approvals.models import Approval
from flows.graph import fields
from flows.nodes.contract import Ask
from flows.services import provenance, requesters, visibility
from flows.services.provenance import Source
from qadra.core import db
from qadra.core.actors import APPROVER, OPERATOR, Actor
from qadra.core.errors import Forbidden
from qadra.core.models import Member
from qadra.core.schemas import parse

NO_READER = "no_reader"
"""The code of the error that says that nobody who could be asked may read what the agent has read."""

MAX_REASON_CHARACTERS = 2_000


class QuestionArguments(Arguments):
    question: str = Field(min_length=1, max_length=10_000)
    options: list[str] | None = Field(None, max_length=100)


def ask_for_approval(context: RunContext, tool: str, target: str | None, arguments: Any, why: str) -> Ask:
    """Return the question that files an approval of this call and waits for it. This reads the database."""
    caller = context.caller()
    action, sources = policy.check(caller, tool, target, arguments).action(), _for_approvers(caller)
    reason, expires_at = _reason(context, why), requests.default_expiry()
    ask = approval_node.ask(context.step, caller.actor, action, reason=reason, expires_at=expires_at)
    if context.is_direct:  # only the approval itself must be exact
        ask = replace(ask, prompt=context.scrub(ask.prompt), details=context.scrub(ask.details))
    return _restricted(ask, sources)


def file_request(context: RunContext, id: UUID, tool: str, target: str | None, arguments: Any, why: str) -> None:
    """File a request for an operator to carry out, unless it was filed before a crash. This uses the database."""
    caller = context.caller()
    action, sources = policy.check(caller, tool, target, arguments).action(), _for_approvers(caller)
    source = f'The agent "{caller.agent}" asks for this, in the run {context.id}.'
    with db.writing():
        if not Approval.objects.filter(pk=id).exists():
            provenance.record([id], sources)
            fields = {"reason": f"{source}\n\n{_reason(context, why)}" if why else source, "id": id}
            requests.create(
                caller.actor, action, asked_in=caller.journal_id, expires_at=requests.default_expiry(), **fields
            )


def ask_person(context: RunContext, arguments: dict[str, Any]) -> Ask:
    """Return a question for whoever started the execution, or an operator. This reads the database."""
    caller, asked = context.caller(), parse(QuestionArguments, arguments)
    sources = _sources(caller)
    if caller.actor.is_system or visibility.unreadable(caller.actor, _without_connections(sources)):
        _require_reader(caller, sources, OPERATOR, excluded=())
    options: dict[str, Any] = {"options": list(dict.fromkeys(asked.options))} if asked.options else {}
    return _restricted(Ask(prompt=asked.question, fields=[fields.Field(name="answer", **options)]), sources)


def _reason(context: RunContext, why: str) -> str:
    """Return the model's reason. A conversation keeps its question anyway, and shows its owner this unaltered."""
    why = context.scrub(why) if context.is_direct and not context.request.reply else why
    return why[:MAX_REASON_CHARACTERS] or "The agent gave no reason."


def _sources(caller: AgentCaller) -> set[Source]:
    history = provenance.sources([caller.reply.conversation_id]) if caller.reply else set()
    return provenance.restricting(reads.so_far(caller) | history)


def _without_connections(sources: set[Source]) -> set[Source]:
    return {source for source in sources if source.kind != provenance.Kind.CONNECTION}


def _for_approvers(caller: AgentCaller) -> set[Source]:
    sources, behind = _sources(caller), requesters.of(caller.journal_id)
    _require_reader(caller, sources, APPROVER, excluded=[behind.latest, *behind.others])
    return sources


def _require_reader(caller: AgentCaller, sources: set[Source], role: str, *, excluded: Collection[str]) -> None:
    """Refuse a request that would wait for nobody, because what the agent has read is closed to all who have a role."""
    if not visibility.unreadable(visibility.stranger(caller.actor.tenant, role), sources):
        return
    members = Member.objects.filter(tenant=caller.actor.tenant, user__is_active=True).select_related("tenant", "user")
    holders = (actor for actor in map(Actor.of, members) if actor.holds(role) and actor.name not in excluded)
    if all(visibility.unreadable(actor, sources) for actor in holders):
        raise Forbidden(
            f"nobody was asked, since no other member with the role {role} may read all that the agent has read",
            code=NO_READER,
        )


def _restricted(ask: Ask, sources: set[Source]) -> Ask:
    def on_open(wait_id: UUID) -> None:
        provenance.record([wait_id], sources)
        if ask.on_open:
            ask.on_open(wait_id)

    return replace(ask, on_open=on_open)
