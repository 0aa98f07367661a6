"""Approvals as items of the inbox."""

from collections.abc import Collection, Iterator
from itertools import islice
from uuid import UUID

from approvals import access, presenters
from approvals.cards import ApprovalCard
from qadra.core.actors import Actor
from qadra.web import inbox


def waiting_for(actor: Actor, only: Collection[UUID] | None) -> Iterator[inbox.Item]:
    queue = access.queue(actor).order_by("-created_at")
    rows = (queue if only is None else queue.filter(pk__in=only)).iterator(chunk_size=inbox.MAX_COUNT)
    while batch := list(islice(rows, inbox.MAX_COUNT)):
        for approval in presenters.approvals(actor, batch):
            if approval.can_decide:
                card, template = ApprovalCard(approval), "approvals/card.html"
                yield inbox.Item(id=approval.id, created_at=approval.created_at, template=template, subject=card)
