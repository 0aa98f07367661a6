"""What `make run` shows a new user: the examples, and one of them run as far as its question."""

import asyncio
import logging
from typing import IO

from flows.engine.worker import Worker
from flows.models import Execution
from flows.services import access, catalog, executions, streams
from flows.status import ExecutionStatus
from flows.terminal.display import Display
from qadra.core import members
from qadra.core.actors import Actor
from qadra.core.errors import Invalid

EXAMPLE = "expense-review"


def prepare(output: IO[str]) -> Execution | None:
    """Load the examples and return the demo's paused execution. None is started if the example has been edited."""
    actor = members.actor_named(members.DEFAULT_TENANT)
    catalog.import_examples(actor)
    flow = access.flow_named(actor, EXAMPLE)
    paused = flow.executions.filter(status=ExecutionStatus.PAUSED)
    if flow.version == 1 and not paused.exists():
        try:
            execution = executions.start(actor, flow, {})
        except Invalid:
            return None
        logging.disable(logging.INFO)  # the display says the same
        with Worker(families={execution.id}) as worker:
            worker.submit(execution.id)
            asyncio.run(_show(actor, execution, Display(output)))
        logging.disable(logging.NOTSET)
    return paused.first()


async def _show(actor: Actor, execution: Execution, display: Display) -> None:
    async for batch in streams.follow(actor, execution):
        display.show(batch)
