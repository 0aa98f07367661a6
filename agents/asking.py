"""Asking an agent, and stopping one."""

from typing import Annotated

from pydantic import AfterValidator, Field

from agents import catalog
from agents.models.runs import Run, RunStatus
from agents.runs import presenters, records
from agents.runs.context import EventHandler, RunContext, RunRequest, ignore_event
from agents.runs.schemas import RunResponse
from agents.sources.sql.tools import DEMO
from qadra import connections
from qadra.core import db, eventloop
from qadra.core.actors import Actor
from qadra.core.errors import Conflict, Forbidden, Invalid
from qadra.core.jsonvalues import clean_text
from qadra.core.models import Connection
from qadra.core.schemas import StrictRequestModel

MAX_QUESTION_CHARACTERS = 100_000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return clean_text(text.strip())


MessageText = Annotated[str, Field(max_length=MAX_QUESTION_CHARACTERS), AfterValidator(_not_blank)]


class AskRequest(StrictRequestModel):
    question: MessageText
    connection: str | None = Field(None, max_length=64, description="The database, if there are several.")


def ask(actor: Actor, agent: str, request: AskRequest, *, on_event: EventHandler = ignore_event) -> RunResponse:
    """Run an agent and return its run, even a failed one. A request that is refused raises, and makes no run."""
    definition = catalog.for_asking(actor, agent)
    check_connection(actor, definition, request.connection)
    run_request = RunRequest(actor=actor, question=request.question, connection=request.connection, on_event=on_event)
    context = RunContext(definition.name, run_request)
    db.release()
    future = eventloop.submit(context.execute(definition.function))
    try:
        future.result()
    except KeyboardInterrupt:
        records.close(context.run.id, RunStatus.CANCELLED)
        raise
    return presenters.for_asker(context)


def check_connection(actor: Actor, definition: catalog.AgentDefinition, name: str | None) -> None:
    if not name or not definition.takes_connection:
        return
    if name == DEMO and not actor.tenant.connections.filter(name=name).exists():
        return
    connection = connections.named(actor.tenant.pk, name)
    if not connections.may_use(actor, connection):
        raise Forbidden(f'you need the role {" or ".join(connection.roles)} to ask about the connection "{name}"')
    if connection.kind != Connection.Kind.DATABASE:
        raise Invalid(f'the connection "{name}" is not a database')


def cancel(run: Run) -> None:
    """Cancel a run that `access.run` returned. Its process notices at its next save, and stops."""
    if not records.close(run.id, RunStatus.CANCELLED):
        raise Conflict("the run has ended already", code="already_ended")
