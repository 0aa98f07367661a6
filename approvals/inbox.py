"""Approvals as the inbox lists them: those that wait for a member, and those that they have decided."""

from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, Expression, F, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Cast

from approvals import access, cards, outcomes
from approvals.models import Approval, Decision
from flows.models import Question
from flows.pages import listing
from qadra.core.actors import Actor
from qadra.core.invisible import escape
from qadra.web import inbox


class Waiting(inbox.Source):
    kind, label, flow_column = "approval", "Approvals", "execution__flow_name"

    def searched(self) -> list[str | Expression]:
        return _searched("")

    def rows(self, actor: Actor) -> QuerySet[Approval]:
        return access.queue(actor).alias(key=F("pk"), at=F("created_at"))

    def guarded(self, actor: Actor) -> Q:
        return Q(listing.has_sources("pk"))

    def withheld(self, actor: Actor, ids: Collection[UUID]) -> set[UUID]:
        return _withheld(actor, ids)

    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterator[inbox.WaitingRow]:
        rows, hidden = list(_read(ids).annotate(given=Count("decisions"))), self.withheld(actor, ids)
        for row in rows:
            if row.id not in hidden:
                progress = f"{row.given} of {row.approvals} approved" if row.approvals > 1 else ""
                yield inbox.WaitingRow(
                    **_line(row),
                    at=row.created_at,
                    expires_at=row.expires_at,
                    progress=progress,
                    is_reviewable=True,
                    has_live_card=True,
                )

    def items(self, actor: Actor, ids: Collection[UUID]) -> Iterator[inbox.Item]:
        for card in cards.of_rows(actor, list(listing.among(access.queue(actor), ids))):
            if card.approval.can_decide:
                yield inbox.Item(id=card.id, created_at=card.created_at, template=card.template, subject=card)


class Decided(inbox.Listing):
    def searched(self) -> list[str | Expression]:
        return ["comment", *_searched("approval__")]

    def rows(self, actor: Actor) -> QuerySet[Decision]:
        own = Decision.objects.filter(user=actor.user, approval__tenant=actor.tenant)
        return own.alias(key=F("approval"), at=F("decided_at"))

    def guarded(self, actor: Actor) -> Q:
        addressed = Approval.objects.filter(Approval.admitting(actor), pk=OuterRef("approval"), role__in=actor.roles)
        return Q(listing.has_sources("approval")) | ~Q(Exists(addressed))

    def withheld(self, actor: Actor, ids: Collection[UUID]) -> set[UUID]:
        """Return those that are withheld, and those that the member no longer sees because they have lost a role."""
        visible = listing.among(access.approvals(actor), ids).values_list("pk", flat=True)
        return _withheld(actor, ids) | (set(ids) - set(visible))

    def present(self, actor: Actor, ids: Collection[UUID]) -> Iterator[inbox.DecidedRow]:
        rows = {row.id: row for row in _read(ids)}
        results = outcomes.describe(actor, list(rows.values()))
        hidden = self.withheld(actor, ids)
        for made in self.rows(actor).filter(approval__in=rows):
            row, result = rows[made.approval_id], results[made.approval_id]
            if row.id in hidden:
                yield inbox.DecidedRow(id=row.id, title=listing.WITHHELD, at=made.decided_at, decision=made.status)
            else:
                yield inbox.DecidedRow(
                    **_line(row),
                    at=made.decided_at,
                    decision=made.status,
                    comment=made.comment,
                    outcome=result.label,
                    tone=result.tone,
                    account=result.sentence,
                )


def titles(ids: Collection[UUID]) -> dict[UUID, str]:
    """Return what the inbox calls these approvals. The caller checks that their contents may be shown."""
    return {row.id: _line(row)["title"] for row in _read(ids)}


def _searched(prefix: str) -> list[str | Expression]:
    columns = ("reason", "effect", "tool", "target", "requested_by", "execution__flow_name")
    details = Cast(f"{prefix}details", TextField())
    return [*(prefix + name for name in columns), details, listing.execution_title(f"{prefix}execution")]


def _withheld(actor: Actor, ids: Collection[UUID]) -> set[UUID]:
    rows = Approval.objects.filter(pk__in=ids).only("role", "requester", "node_id", "execution", "assignees", "not_by")
    return access.withheld(actor, list(rows))


def _read(ids: Collection[UUID]) -> QuerySet[Any]:
    filled_in = Subquery(Question.objects.filter(pk=OuterRef("pk")).values("prompt_values"))
    return Approval.objects.filter(pk__in=ids).annotate(
        filled_in=filled_in, flow_label=F("execution__flow_name"), execution_title=listing.execution_title()
    )


def _line(row: Any) -> dict[str, Any]:
    """Return what both tabs show of an approval that `_read` has annotated."""
    flow, execution_title = escape(row.flow_label or ""), escape(row.execution_title)
    if row.tool:
        title = listing.headline(row.effect) or listing.headline(str(row))
    else:
        title = listing.headline(row.reason, row.filled_in) or execution_title
    return {
        "id": row.id,
        "title": title or f"{flow or 'A deleted execution'}: {row.node_id}",
        "flow": flow,
        "execution_title": execution_title,
        "requester": row.requested_by,
    }
