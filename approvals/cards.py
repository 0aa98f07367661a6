"""An approval as the inbox and the admin show it."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from approvals import access, presenters
from approvals.presenters import ApprovalResponse
from qadra.core.actors import Actor
from qadra.web import inbox


@dataclass(frozen=True)
class ApprovalCard:
    approval: ApprovalResponse

    @property
    def title(self) -> str:
        tool, target = self.approval.tool, self.approval.target
        return f"{tool} on {target}" if tool and target else tool or "Sign-off"

    @property
    def arguments(self) -> str:
        return _exact_json(self.approval.arguments) if self.approval.arguments else ""

    @property
    def details(self) -> list[tuple[str, str]]:
        details = self.approval.details.items()
        return [(name, _escape(value) if isinstance(value, str) else _exact_json(value)) for name, value in details]

    @property
    def result(self) -> str:
        return "" if self.approval.result is None else _exact_json(self.approval.result)


def waiting_for(actor: Actor, only: Collection[UUID] | None) -> Iterator[inbox.Item]:
    queue = access.queue(actor).order_by("-created_at")
    rows = (queue if only is None else queue.filter(pk__in=only)).iterator(chunk_size=inbox.MAX_COUNT)
    while batch := list(islice(rows, inbox.MAX_COUNT)):
        for approval in presenters.approvals(actor, batch):
            if approval.can_decide:
                card, template = ApprovalCard(approval), "approvals/card.html"
                yield inbox.Item(id=approval.id, created_at=approval.created_at, template=template, subject=card)


def _exact_json(value: Any) -> str:
    return _escape(json.dumps(value, indent=2, ensure_ascii=False))


def _escape(text: str) -> str:
    """Escape characters that are invisible or reverse their neighbours: they could make one text read as another."""

    def escaped(match: re.Match[str]) -> str:
        return json.dumps(match[0])[1:-1] if unicodedata.category(match[0]) == "Cf" else match[0]

    return re.sub(r"[^\x00-\x7f]", escaped, text)
