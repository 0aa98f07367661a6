"""Advancing one execution: plan, commit, run, until it ends or has nothing to do for a while."""

import logging
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import Error, connection

from flows.engine import events, leases, metrics, planner, runner, stored
from flows.engine.calls import Calls
from flows.engine.children import Children
from flows.engine.creation import require_valid
from flows.engine.heads import Claimed
from flows.engine.leases import Lease
from flows.engine.runner import Turns
from flows.engine.runtime import IN_FLIGHT, Scheduler, StepFunction, Writer
from flows.engine.scheduler import LeaseScheduler
from flows.engine.steps import Steps
from flows.engine.waits import Waits
from flows.engine.writer import JournalWriter
from flows.graph.structure import Graph
from flows.models import Execution
from flows.nodes.contract import Node, Spawn, Step
from flows.nodes.registry import graph_of_text
from flows.status import ExecutionStatus
from qadra.core import correlation, db, fairness, periodic
from qadra.core.errors import QadraError

log = logging.getLogger(__name__)


def advance(execution_id: UUID) -> None:
    """Run an execution as far as it can go for now. This is safe to call at any time, any number of times."""
    with periodic.surviving("a driver"):
        for lease, head in leases.claim([execution_id]):
            runner.start(drive(lease, head), lease.share).result()


def drive(lease: Lease, head: Claimed) -> Turns[None]:
    """Run a claimed execution as far as it can go for now."""
    execution_id = lease.execution_id
    try:
        if (row := head.row or stored.fetch(execution_id)) is None:
            return
        execution, graph_text = stored.parse(row)
        writer = JournalWriter(lease, head, execution)
        ids = correlation.RequestIds(execution.request_id, execution.correlation_id)
        share = fairness.Share(execution.tenant_id, lease.share.flow_id)
        with correlation.within(ids), correlation.about(execution_id=execution_id), fairness.within(share):
            graph = None if execution.completed_at else _load_graph(writer, graph_text)
            del row, head, graph_text  # or every execution that waits would keep its text
            if graph:
                with closing(LeaseScheduler(writer)) as scheduler:
                    yield from Driver(graph, writer, scheduler).drive()
            log.info("the execution is %s", writer.progress.status)
    except leases.LeaseLost:
        pass
    except Error as error:
        log.warning("execution %s will go on when its lease lapses: %s", execution_id, error)
        with suppress(Error):
            connection.close()
    except Exception:
        log.exception("the driver of execution %s failed", execution_id)
    finally:
        leases.drop(lease)


def _load_graph(writer: JournalWriter, text: str) -> Graph[Node] | None:
    """Return the execution's graph. If the execution cannot run here, leave it or fail it, and return None."""
    rails, graph = settings.QADRA_RAILS, graph_of_text(text)
    if not writer.accept(graph.missing_types):
        writer.leave()
        return None
    metrics.claimed(writer.execution, takeovers=writer.takeovers)
    try:
        if writer.takeovers > rails.takeovers:
            raise rails.exceeded("takeovers", "the execution")
        return require_valid(graph, writer.execution.flow_name)
    except QadraError as error:
        writer.resume()
        writer.record(events.FlowFailed(error=error.message, code=error.code))
        writer.commit_alone()
        return None


class Driver:
    """The loop that runs one execution. It reaches the database and the clock through `writer` and `scheduler`."""

    def __init__(
        self, graph: Graph[Node], writer: Writer, scheduler: Scheduler, fixed: Mapping[Any, Any] | None = None
    ) -> None:
        """`fixed` replaces values that templates find under `qadra`, such as `now`."""
        self.graph, self.writer, self.scheduler, self.progress = graph, writer, scheduler, writer.progress
        self.steps = Steps(writer, graph, fixed or {})
        self.children = Children(self.steps)
        self.calls = Calls(self.steps, self.children, scheduler)
        self.waits = Waits(self.steps, self.children, self.calls, scheduler)
        self.ready: dict[str, StepFunction] = {}
        """Steps that may run once their start is committed."""

    def drive(self) -> Turns[None]:
        if self.progress.status == ExecutionStatus.PENDING:
            self._begin()
        self.children.refresh()
        while True:
            yield from self._collect_results()
            if not (is_stopping := self.scheduler.is_stopping()):
                self._start_ready_nodes()
            yield from self._commit()
            if self.progress.ended:
                return
            self.calls.deliver(is_stopping=is_stopping)
            for node_id in (chosen := self.scheduler.choose(self.ready)):
                if not self.progress.ended:
                    self._run(self.steps.step(node_id), self.ready.pop(node_id))
            if not (chosen or (yield from self.scheduler.wait(self.waits))):
                return

    def _begin(self) -> None:
        graph, row = self.graph, self.writer.execution
        if row.seq:  # a child that a retry or a fork has queued, with the steps that it took over
            self.writer.record(events.FlowResumed())
            self.writer.on_commit(partial(db.update, Execution, row.id, status=ExecutionStatus.RUNNING.value))
        else:
            self.writer.record(events.FlowStarted(input=row.input, start=graph.start, node_ids=graph.node_ids))

    def _collect_results(self) -> Turns[None]:
        if self.scheduler.read_updates():
            self.children.refresh()
        for channel, result_of in self.scheduler.finished_steps():
            if self.calls.collect(channel) and not self.progress.ended:
                self._run(channel.step, result_of)
            if channel.step.usage:
                yield from self._commit()  # which checks the family's tokens, before the execution can complete
        for channel in self.scheduler.channels():
            self.calls.collect(channel)

    def _start_ready_nodes(self) -> None:
        self.ready.update(self.waits.resumable(self.ready))
        for node_id in planner.plan(self.graph, self.progress):
            if not self.progress.ended:
                self.steps.start(node_id)
                self.ready[node_id] = self.graph.nodes[node_id].run
        if not (self.progress.active or self.progress.ended):
            self.steps.conclude()

    def _commit(self) -> Turns[None]:
        self.steps.gates.record_shown()
        yield from self.writer.commit()
        if self.writer.overrun and not self.progress.ended:
            self.steps.fail_execution(self.writer.overrun)
            yield from self.writer.commit()

    def _run(self, step: Step, function: StepFunction) -> None:
        try:
            with self.steps.gates.around(step.node_id):
                result = self.scheduler.perform(self.graph.nodes[step.node_id], step, function)
            if isinstance(result, Spawn):
                self.children.spawn(step, result)
            elif result is not IN_FLIGHT:
                self.steps.settle(step, result)
        except Exception as error:
            self.children.fail(step, error)
