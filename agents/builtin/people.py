"""What an agent puts to people: approvals and questions.

The model's words may quote anything that it has read. So each request gets a copy of the agent's provenance, and
reaches only those who may read all of that.
"""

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
from approvals.signers import Signers
from flows.graph import fields
from flows.nodes.contract import Ask
from flows.services import provenance, requesters, visibility
from flows.services.provenance import Source
from qadra.core import db
from qadra.core.actors import OPERATOR
from qadra.core.schemas import parse

MAX_REASON_CHARACTERS = 2_000


class QuestionArguments(Arguments):
    question: str = Field(min_length=1, max_length=10_000)
    options: list[str] | None = Field(None, max_length=100)


def ask_for_approval(context: RunContext, tool: str, target: str | None, arguments: Any, why: str) -> Ask:
    """Return the question that files an approval of this call and waits for it. This reads the database."""
    caller = context.caller()
    permit = policy.check(caller, tool, target, arguments)
    action, sources = permit.action(), _for_approvers(caller, permit.signers)
    reason = (context.scrub(why) if context.is_direct else why)[:MAX_REASON_CHARACTERS] or "The agent gave no reason."
    ask = approval_node.ask(
        context.step, caller.actor, action, signers=permit.signers, reason=reason, expires_at=requests.default_expiry()
    )
    if context.is_direct:  # only the approval itself must be exact
        ask = replace(ask, prompt=context.scrub(ask.prompt), details=context.scrub(ask.details))
    return _restricted(context, ask, sources)


def file_request(context: RunContext, id: UUID, tool: str, target: str | None, arguments: Any) -> None:
    """File a request for an operator to carry out, unless it was filed before a crash. This uses the database."""
    caller = context.caller()
    permit = policy.check(caller, tool, target, arguments)
    action, sources = permit.action(), _for_approvers(caller, permit.signers)
    reason, expires_at = (
        f'The agent "{caller.agent}" asks for this, in the run {context.id}.',
        requests.default_expiry(),
    )
    with db.writing():
        if not Approval.objects.filter(pk=id).exists():
            provenance.record([id], sources)
            requests.create(
                caller.actor,
                action,
                id=id,
                asked_in=caller.journal_id,
                signers=permit.signers,
                reason=reason,
                expires_at=expires_at,
            )


def ask_person(context: RunContext, arguments: dict[str, Any]) -> Ask:
    """Return a question for whoever started the execution, or an operator. This reads the database."""
    caller, asked = context.caller(), parse(QuestionArguments, arguments)
    sources = reads.restricting_people(caller)
    knowledge = {source for source in sources if source.kind == provenance.Kind.KNOWLEDGE}
    if caller.actor.is_system or visibility.unreadable(caller.actor, knowledge):  # or else its starter may answer
        visibility.require_reader(caller.actor.tenant, sources, OPERATOR)
    options: dict[str, Any] = {"options": list(dict.fromkeys(asked.options))} if asked.options else {}
    return _restricted(context, Ask(prompt=asked.question, fields=[fields.Field(name="answer", **options)]), sources)


def _for_approvers(caller: AgentCaller, signers: Signers) -> set[Source]:
    sources, behind = reads.restricting_people(caller), requesters.of(caller.journal_id)
    signers.require_enough(caller.actor, asked_in=caller.journal_id, sources=sources)
    visibility.require_reader(caller.actor.tenant, sources, signers.role, excluded=behind.names)
    return sources


def _restricted(context: RunContext, ask: Ask, sources: set[Source]) -> Ask:
    def on_open(wait_id: UUID) -> None:
        provenance.record([wait_id], sources)
        if ask.on_open:
            ask.on_open(wait_id)
        context.withdraw_if_cancelled()

    return replace(ask, on_open=on_open)
