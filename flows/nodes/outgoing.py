"""What a step is about to send. It passes its execution's gate, which may show it, and may refuse a write.

The gate is in the step's context, so the tool policy and a package's `send` reach it without being given the step.
Only a trial or an unpublished graph has one.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from flows.graph.filled import filled_options
from flows.nodes.contract import Node, Step
from qadra.core import db

Kind = Literal["model", "http", "tool", "node", "question", "timer"]


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    kind: Kind
    contents: Callable[[], dict[str, Any]]
    """Returns what a trial shows, which must hold no secret."""
    write: str | None = None
    """If it may change something, its name in a sentence, such as `the POST request`."""
    asked_because: str | None = None
    """Why it needs an approval, if it does."""


class Gate(Protocol):
    def check(self, request: Outgoing) -> None: ...

    def show(self, request: Outgoing) -> None: ...


gate: ContextVar[Gate | None] = ContextVar("gate", default=None)


def check(request: Outgoing) -> None:
    """Raise an error if a request may be neither sent nor put to an approver. For a write, this reads the database."""
    if current := gate.get():
        current.check(request)


def show(request: Outgoing) -> None:
    """Say that a request which has been checked is now sent."""
    if current := gate.get():
        current.show(request)


def admit_step(node: Node, step: Step) -> None:
    """Check and show a whole step as one write, if its node may change things by some way of its own."""
    if gate.get() and node.may_change_things():
        write = f"this {type(node).__name__} step, which may write,"
        check(request := Outgoing(kind="node", contents=lambda: filled_options(node, step.scope), write=write))
        show(request)


async def admit(request: Outgoing) -> None:
    """Check a request and show it, from a coroutine."""
    if request.write and gate.get():
        await db.off_loop(check)(request)
    show(request)
