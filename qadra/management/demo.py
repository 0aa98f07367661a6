"""What `make run` shows a new user: the examples, and one of them run as far as its question."""

import asyncio
import logging
from typing import IO

from flows.engine.worker import Worker
from flows.models import Execution
from flows.services import access, catalog, executions, streams
from flows.status import ExecutionStatus
from flows.terminal.display import Display
from qadra.core import db, members
from qadra.core.actors import Actor
from qadra.core.models import AuditEntry, Tenant

EXAMPLE = "expense-review"


def prepare(output: IO[str]) -> Execution | None:
    """Load each example once, and run the sample claim once. Returns a claim that waits for its answer, if one does."""
    actor = members.actor_named(members.DEFAULT_TENANT)
    if execution := _load(actor):
        logging.disable(logging.INFO)  # the display says the same
        with Worker(families={execution.id}) as worker:
            worker.submit(execution.id)
            asyncio.run(_show(actor, execution, Display(output)))
        logging.disable(logging.NOTSET)
    return actor.tenant.executions.filter(flow__name=EXAMPLE, status=ExecutionStatus.PAUSED).first()


def _load(actor: Actor) -> Execution | None:
    """Import the examples that the tenant has never had. Returns the sample claim, if its flow was one of them."""
    with db.writing():
        Tenant.objects.select_for_update().get(pk=actor.tenant.pk)  # of two servers that start together, one loads
        # The audit log is never pruned, so it remembers an example that was deleted or renamed.
        audited = AuditEntry.objects.filter(tenant=actor.tenant, kind="flow").values_list("name", flat=True)
        known = set(audited.union(access.flows(actor).order_by().values_list("name", flat=True)))
        loaded = {file.name: catalog.import_file(actor, file) for file in catalog.examples() if file.name not in known}
        return executions.start(actor, loaded[EXAMPLE], {}) if EXAMPLE in loaded else None


async def _show(actor: Actor, execution: Execution, display: Display) -> None:
    async for batch in streams.follow(actor, execution):
        display.show(batch)
