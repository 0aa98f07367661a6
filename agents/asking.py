"""Asking an agent, and stopping one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import aclosing
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from agents import catalog, direct_runs
from agents.builtin.context import RunRequest
from agents.models.runs import Run, RunStatus
from agents.runs import presenters, records, streams
from agents.runs.privacy import KeyedVault
from agents.runs.schemas import RunResponse
from agents.sources.sql.kind import DATABASE
from agents.sources.sql.tools import DEMO
from flows.engine import family, local
from flows.models import Execution
from knowledge import collections
from knowledge.selection import Selection
from qadra import connections
from qadra.core import db, metrics
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Forbidden, Invalid
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import StrictRequestModel

EventHandler = Callable[[str, dict[str, Any]], None]
"""A callback that gets the name and the data of each event of a run as it happens."""

MAX_QUESTION_CHARACTERS = 100_000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return clean_text(text.strip())


MessageText = Annotated[str, Field(max_length=MAX_QUESTION_CHARACTERS), AfterValidator(_not_blank)]


class AskRequest(Selection, StrictRequestModel):
    question: MessageText
    connection: str | None = Field(None, max_length=64, description="The database, if there are several.")


def ask(actor: Actor, agent: str, request: AskRequest, *, on_event: EventHandler | None = None) -> RunResponse:
    """Run an agent in this process until it ends or pauses, and return its run, even a failed one.

    A request that is refused raises, and makes no run.
    """
    definition, vault = catalog.for_asking(actor, agent), KeyedVault()
    check_connection(actor, definition, request.connection)
    selection = collections.require_known(actor, Selection(collection=request.collection, metadata=request.metadata))
    run_request = RunRequest(
        agent=definition.name, question=request.question, connection=request.connection, selection=selection
    )
    execution = direct_runs.create(actor, run_request, vault)
    db.release()
    try:
        (asyncio.run(_follow(actor, execution, on_event)) if on_event else local.drive(execution.id)).result()
    except KeyboardInterrupt:
        family.cancel(execution, by=actor.name)
        raise
    run = Run.objects.get(pk=execution.id)
    return presenters.for_asker(run, direct_runs.unscrubbed(run.id, vault) if run.completed_at else {})


async def _follow(actor: Actor, execution: Execution, on_event: EventHandler) -> Future[None]:
    """Drive a run and report its events, and return its driver's future."""
    drivers: list[Future[None]] = []
    batches = streams.follow(actor, execution, start=lambda: drivers.append(local.drive(execution.id)))
    async with aclosing(batches):
        async for batch in batches:
            for message in batch:
                on_event(message["event"], message["data"])
    return drivers[0]


def check_connection(actor: Actor, definition: catalog.AgentDefinition, name: str | None) -> None:
    if not name or not definition.takes_connection:
        return
    if name == DEMO and not actor.tenant.connections.filter(name=name).exists():
        return
    connection = connections.named(actor.tenant.pk, name)
    if not connections.may_use(actor, connection):
        raise Forbidden(f'you need the role {" or ".join(connection.roles)} to ask about the connection "{name}"')
    if connection.kind != DATABASE.name:
        raise Invalid(f'the connection "{name}" is not a database')


def cancel(actor: Actor, run: Run) -> None:
    """Cancel a run that `access.run` returned."""
    if not stop(actor, run):
        raise Conflict("the run has ended already", code="already_ended")


def stop(actor: Actor, run: Run) -> bool:
    """Cancel a run, and return False if it had ended already."""
    if run.completed_at or not (run.journal_id and (execution := db.fetch(Execution, run.journal_id))):
        return False
    with family.locked(execution):
        if was_running := Run.objects.filter(pk=run.pk, completed_at=None).exists():
            if run.id == execution.id:
                family.cancel(execution, by=actor.name)
            else:  # its step notices within a second, and fails; one that is paused is woken first
                records.close(run.id, RunStatus.CANCELLED)
                family.end_waiting_calls(execution, run.node_id, prefix=f"{run.agent}/" if run.parent_id else "")
    metrics.flush()  # which only a worker does by itself
    return was_running
