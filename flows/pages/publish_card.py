"""A request to publish a flow, as a card that shows what would change."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from difflib import unified_diff
from itertools import islice
from typing import Any
from uuid import UUID

from flows.services import draft_presenters, publish_requests
from flows.services.difference import NodeChange, OptionChange
from flows.services.draft_presenters import PublishRequestResponse
from qadra.core.actors import APPROVER, Actor
from qadra.core.invisible import escape
from qadra.web import cards

MAX_COMPARED_LINES = 1000
"""A longer value is shown whole, before and after, since comparing takes quadratic time."""
TONES = {"added": "success", "changed": "info", "removed": "danger"}

Lines = list[tuple[str, str]]
"""Each line of a comparison, after its mark: `+`, `-` or a space."""


@dataclass
class PublishCard(cards.Card):
    template = "inbox/publish.html"

    request: PublishRequestResponse
    actor: Actor

    @property
    def id(self) -> UUID:
        return self.request.id

    @property
    def created_at(self) -> datetime:
        return self.request.created_at

    @property
    def is_open(self) -> bool:
        return self.request.status == "pending"

    @property
    def was_asked(self) -> bool:
        return True

    def state(self) -> object:
        return self.request.status, self.request.can_decide, self.request.problem

    @property
    def title(self) -> str:
        return title(self.request.flow_name, self.request.restores)

    @property
    def is_mine(self) -> bool:
        return self.request.decided_by == self.actor.recorded_name

    @property
    def why_not(self) -> str:
        if self.actor.holds(APPROVER):
            return "You wrote this draft or asked to publish it, so someone else must decide."
        return "It waits for an approver."

    def nodes(self) -> Iterator[tuple[str, NodeChange, list[tuple[str, Lines]]]]:
        """Yield each changed node, after the tone of its badge and before the comparison of each option."""
        for node in self.request.difference.nodes:
            yield TONES[node.change], node, [(escape(option.name), _compared(option)) for option in node.options]

    def edges(self) -> list[tuple[str, str, str]]:
        return [(TONES[edge.change], edge.change, escape(str(edge))) for edge in self.request.difference.edges]


def of(actor: Actor, ids: Collection[UUID]) -> list[PublishCard]:
    rows = list(publish_requests.visible(actor).filter(pk__in=ids))
    return [PublishCard(request, actor) for request in draft_presenters.requests(actor, rows)]


def title(flow_name: str, restores: int | None) -> str:
    name = escape(flow_name)
    return f"Roll “{name}” back to version {restores}" if restores else f"Publish “{name}”"


def _compared(option: OptionChange) -> Lines:
    as_text = all(isinstance(value, str | None) for value in (option.before, option.after))
    before, after = _lines(option.before, as_text), _lines(option.after, as_text)
    if len(before) + len(after) > MAX_COMPARED_LINES:
        return [("-", line) for line in before] + [("+", line) for line in after]
    lines = islice(unified_diff(before, after, lineterm=""), 3, None)  # past the headers
    return [(" ", "…") if line[0] == "@" else (line[0], line[1:]) for line in lines]


def _lines(value: Any, as_text: bool) -> list[str]:
    if value is None:
        return []
    text = value if as_text else json.dumps(value, indent=2, ensure_ascii=False)
    return [escape(line) for line in text.split("\n")]
