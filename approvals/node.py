"""The Approval node, and how any node asks for an approval."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from approvals import models, presenters, requests
from approvals.models import ApprovalStatus, Decision
from approvals.signers import DEFAULT, MAX_APPROVALS, Signers
from flows.graph.keys import Name, widget
from flows.graph.spec import Seconds
from flows.graph.templates import Integer, Text
from flows.nodes.asking import Assignees, NotBy, RemindSeconds, addressing, after, any_set
from flows.nodes.basic import Object
from flows.nodes.contract import Ask, Done, Node, Step
from qadra.core.actors import APPROVER, Actor
from qadra.core.jsonvalues import clean

_SHOWN_APART = ("effect", "details", "asked_because")


class ApprovalCount(Integer):
    most = MAX_APPROVALS


def ask(
    step: Step,
    actor: Actor,
    action: requests.Action | None,
    *,
    reason: str,
    expires_at: datetime | None,
    signers: Signers,
    details: Mapping[str, Any] | None = None,
    assignees: Sequence[str] | None = None,
    not_by: Sequence[str] = (),
    remind_at: datetime | None = None,
) -> Ask:
    """Return a question that files an approval when it opens. The two share an id and a transaction."""

    def file(wait_id: UUID) -> None:
        execution_id = step.context.execution_id
        source: dict[str, Any] = {"id": wait_id, "execution_id": execution_id, "node_id": step.node_id}
        contents = clean({"reason": reason, "details": dict(details or {})})
        who: dict[str, Any] = {"signers": signers, "assignees": assignees, "not_by": not_by or None}
        requests.create(actor, action, asked_in=execution_id, **source, **contents, **who, expires_at=expires_at)

    prompt, question_details = reason, details or {}
    if action:
        prompt = f"{action.effect}\n\n{reason}".strip()
        question_details = {name: value for name, value in vars(action).items() if value and name not in _SHOWN_APART}
    return Ask(
        kind="approval",
        prompt=prompt,
        details=question_details,
        role=signers.role,
        deciders=None if signers == DEFAULT else signers.approvals,
        assignees=assignees,
        not_by=not_by,
        remind_at=remind_at,
        expires_at=expires_at,
        on_open=file,
    )


def decision(reply: dict[str, Any] | None) -> dict[str, Any]:
    return reply or {"status": ApprovalStatus.EXPIRED.value, "decided_by": None, "comment": ""}


def with_decisions(step: Step, reply: dict[str, Any] | None) -> dict[str, Any]:
    """Return the `decision` that a step has waited for, with the list of all that led to it."""
    return decision(reply) | {"decisions": presenters.decisions(Decision.objects.filter(approval=step.wait_id))}


def refusal_of_call(step: Step, reply: dict[str, Any] | None) -> dict[str, Any]:
    """Return the result of a step whose call was not approved. Only the default rule lists no decisions."""
    assert step.wait_id
    by_default = models.Approval.objects.filter(pk=step.wait_id, role=DEFAULT.role, approvals=DEFAULT.approvals)
    return decision(reply) if by_default.exists() else with_decisions(step, reply)


class Approval(Node):
    """Waits for a sign-off by someone who did not start, retry or fork the execution.

    It is decided in the admin, the inbox or the API. If it is rejected or expires and no edge leaves that handle, the
    execution fails. With `approvals`, `assignees` or `not_by`, the step fails at once if too few members could decide.
    With any of those or `remind_seconds`, the result lists the `decisions`.
    """

    category = "People"
    keywords = ("review", "permission")
    fixed_handles = (ApprovalStatus.APPROVED.value, ApprovalStatus.REJECTED.value, ApprovalStatus.EXPIRED.value)
    headline = ("message",)
    result = "`{status, decided_by, comment, decisions}`"

    message: Annotated[Text, widget("multiline")] = Field(Text(""), description="What they are to sign off on.")
    details: Object = Field(Object({}), description="Values to show beside it.")
    role: Annotated[Name, widget("role")] = Field(APPROVER, description="Who must decide.")
    approvals: ApprovalCount | None = Field(None, description="How many different people must approve. By default, 1.")
    assignees: Assignees = None
    not_by: NotBy = None
    remind_seconds: RemindSeconds = None
    expires_seconds: Seconds | None = Field(None, description="Take `expired` after this long. By default, never.")

    def run(self, step: Step) -> Ask:
        actor, approvals = step.context.actor(), self.approvals.render(step.scope) if self.approvals else 1
        reason, values = self.message.render_marked(step.scope)
        question = ask(
            step,
            actor,
            None,
            reason=reason,
            details=self.details.fill(step),
            signers=Signers(self.role, approvals),
            expires_at=after(self.expires_seconds.render(step.scope)) if self.expires_seconds else None,
            **addressing(step, self.assignees, self.not_by, self.remind_seconds),
        )
        says_who_signs = any_set(self.approvals, self.assignees, self.not_by)
        return replace(question, prompt_values=values, deciders=approvals if says_who_signs else None)

    def resume(self, step: Step, reply: Any) -> Done:
        lists_decisions = any_set(self.approvals, self.assignees, self.not_by, self.remind_seconds)
        decided = with_decisions(step, reply) if lists_decisions else decision(reply)
        return step.done(decided, handle=decided["status"])
