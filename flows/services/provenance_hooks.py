"""Keeping provenance for the engine and the nodes, which stand below it and so send signals."""

from typing import Any
from uuid import UUID

from flows import signals
from flows.models import Execution, Question
from flows.nodes.contract import Ask
from flows.services import deciders, provenance, requesters, visibility
from qadra.core.models import Connection


def install() -> None:
    signals.connection_used.connect(_record_connection)
    signals.outside_read.connect(_record_untrusted)
    signals.question_opening.connect(_require_people)
    signals.question_opened.connect(_restrict_question)


def _record_connection(root_id: UUID, connection: Connection | None, **_: Any) -> None:
    if connection and connection.roles:  # any other is open to all, and is not worth a write for each request
        provenance.record([root_id], [provenance.connection(connection.pk)])
    if not (connection and connection.trusted_source):
        provenance.record_untrusted(root_id, f'the connection "{connection}"' if connection else "a public address")


def _record_untrusted(root_id: UUID, what: str, **_: Any) -> None:
    provenance.record_untrusted(root_id, what)


def _require_people(execution: Execution, ask: Ask, **_: Any) -> None:
    if ask.role and ask.kind != "budget" and (sources := provenance.of_input(execution)):
        excluded = requesters.of(execution.id).names if ask.kind == "approval" else []
        visibility.require_reader(execution.tenant, sources, ask.role, excluded=excluded)
    deciders.require_for(execution, ask)


def _restrict_question(question: Question, **_: Any) -> None:
    """Restrict the question of a flow that an agent has started, since it may show the agent's words."""
    if question.kind != "budget":  # whose words are Qadra's own
        provenance.record([question.id], provenance.of_input(question.execution))
