"""An approval as the inbox, the chat, the canvas, the admin and the command show it."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals import access, presenters
from approvals.models import Approval, ApprovalStatus
from approvals.presenters import ApprovalResponse, DecisionResponse
from flows.pages import listing, question_card
from qadra.core import file_references
from qadra.core.actors import Actor
from qadra.core.invisible import escape
from qadra.web import cards, downloads
from qadra.web.markdown import render_prompt

FOLLOWED_FOR = timedelta(minutes=10)
"""For how long after a decision an open page watches what comes of it."""


@dataclass
class ApprovalCard(cards.Card):
    """Get one to show in a page from `of`. Made of a response alone, it lacks its title and its Markdown."""

    template = "approvals/card.html"

    approval: ApprovalResponse
    asked: question_card.Asked | None = None
    """The question of the flow that waits for it, if one does."""
    viewer: str | None = None
    why_not: str | None = None
    """Why it was not put to the viewer, if it was not."""

    @property
    def id(self) -> UUID:
        return self.approval.id

    @property
    def created_at(self) -> datetime:
        return self.approval.created_at

    @property
    def is_open(self) -> bool:
        return self.approval.status == ApprovalStatus.PENDING

    @property
    def was_asked(self) -> bool:
        return self.why_not is None

    @property
    def may_change(self) -> bool:
        decided_at = self.approval.decided_at
        is_recent = decided_at is not None and timezone.now() - decided_at < FOLLOWED_FOR
        return self.is_open or is_recent or self.approval.outcome_summary.tone == "info"

    def state(self) -> object:
        approval = self.approval
        return approval.can_decide, len(approval.decisions), approval.problem, approval.outcome_summary

    @property
    def title(self) -> str:
        tool, target = self.approval.tool, self.approval.target
        if tool:
            return escape(f"{tool} on {target}" if target else tool)
        return self.asked.title if self.asked else "Sign-off"

    @property
    def origin(self) -> list[str]:
        """The title of the execution that asks and the name of its flow, but for what the card's title says."""
        if self.asked is None or self.asked.row.execution.is_agent_run:
            return []
        names = dict.fromkeys([self.asked.title, escape(self.asked.row.execution.flow_name)])
        return [name for name in names if name != self.title]

    @property
    def message(self) -> SafeString:
        return self.asked.prompt if self.asked else render_prompt(self.approval.reason, None)

    @property
    def progress(self) -> str:
        given = sum(each.status == ApprovalStatus.APPROVED for each in self.approval.decisions)
        return f"{given} of {self.approval.approvals} approved"

    @property
    def own_decision(self) -> bool:
        return any(each.decided_by == self.viewer for each in self.approval.decisions)

    @property
    def decisions(self) -> list[tuple[str, DecisionResponse, str]]:
        """Each decision, with who made it and their comment."""
        return [
            ("You" if each.decided_by == self.viewer else each.decided_by, each, escape(each.comment))
            for each in self.approval.decisions
        ]

    @property
    def outcome(self) -> str:
        return escape(self.approval.outcome_summary.sentence)

    @property
    def effect(self) -> str:
        return escape(self.approval.effect or "")

    @property
    def reason(self) -> str:
        return escape(self.approval.reason)

    @property
    def asked_because(self) -> str:
        return escape(self.approval.asked_because or "")

    @property
    def arguments(self) -> str:
        return _exact_json(self.approval.arguments) if self.approval.arguments else ""

    @property
    def details(self) -> list[tuple[str, str]]:
        return [(escape(name), _as_text(value)) for name, value in self.approval.details.items()]

    @property
    def linked_details(self) -> list[tuple[str, str]]:
        """The details for a page, on which a file is a download."""
        return [(escape(name), _linked(value)) for name, value in self.approval.details.items()]

    @property
    def result(self) -> str:
        return "" if self.approval.result is None else _exact_json(self.approval.result)


def _as_text(value: Any) -> str:
    return escape(value) if isinstance(value, str) else _exact_json(value)


def _linked(value: Any) -> str:
    """Return a value as text, with a link for each file in it. A file, or a list of them, is only links."""
    if files := file_references.listed(value):
        return downloads.links(files)
    inside = downloads.links(file_references.within(value))
    return format_html("{}\n{}", _as_text(value), inside) if inside else _as_text(value)


def _exact_json(value: Any) -> str:
    return escape(json.dumps(value, indent=2, ensure_ascii=False))


def of(actor: Actor, ids: Collection[UUID]) -> Iterator[ApprovalCard]:
    """Yield the cards of those of these approvals whose contents the actor may see."""
    return of_rows(actor, list(listing.among(access.approvals(actor), ids)))


def of_rows(actor: Actor, rows: Sequence[Approval]) -> Iterator[ApprovalCard]:
    asked = question_card.asked(actor, [row.id for row in rows if row.node_id])
    for row, approval in zip(rows, presenters.approvals(actor, rows), strict=True):
        if not approval.withheld:
            yield ApprovalCard(approval, asked.get(row.id), actor.recorded_name, _why_not(actor, row))


def _why_not(actor: Actor, row: Approval) -> str | None:
    if access.is_own(actor, row):
        return "Someone else must decide. Nobody signs off on their own request."
    if not actor.holds(row.role):
        return f"This is for someone with the role {row.role}."
    return None if row.admits(actor) else "This is for other people."
