"""Advancing one execution: plan, commit, run, until it ends or has nothing to do for a while."""

import inspect
import logging
import time
from itertools import islice
from uuid import UUID

from django.conf import settings
from django.db import Error, connection

from flows.engine import dispatch, events, leases, metrics, planner
from flows.engine.calls import Calls
from flows.engine.children import Children
from flows.engine.creation import Snapshot
from flows.engine.steps import Steps
from flows.engine.waits import StepFunction, Waits
from flows.engine.writer import JournalWriter
from flows.graph.structure import Graph
from flows.nodes.contract import Node, Spawn, Step
from flows.status import ExecutionStatus
from qadra.core import correlation, db
from qadra.core.errors import QadraError

log = logging.getLogger(__name__)

# In seconds.
TIME_SLICE = 2.0
LINGER = 0.75
"""Letting go costs a checkpoint and a reload, so a driver stays this long for a timer or a child."""
GRACE = 3.0
"""How long a worker that is stopping waits for its calls."""
CONNECTION_SLICE = 0.05

STEPS_PER_COMMIT = 16


def advance(execution_id: UUID) -> None:
    """Take an execution as far as it can go for now. It is safe to call at any time, any number of times."""
    lease = None
    try:
        if claimed := leases.claim(execution_id):
            lease, head = claimed
            writer = JournalWriter(lease, head)
            metrics.claimed(writer.execution, takeovers=writer.takeovers)
            ids = correlation.RequestIds(writer.execution.request_id, writer.execution.correlation_id)
            with correlation.within(ids), correlation.about(execution_id=execution_id):
                if graph := _runnable(writer):
                    Driver(writer, graph).drive()
                log.info("the execution is %s", writer.progress.status)
    except leases.LeaseLost:
        pass
    except Error as error:
        log.warning("execution %s will go on when its lease lapses: %s", execution_id, error)
    except Exception:
        log.exception("the driver of execution %s failed", execution_id)
    finally:
        if lease:
            leases.drop(lease)
        connection.close()


def _runnable(writer: JournalWriter) -> Graph[Node] | None:
    """The execution's graph, or None if it has had to fail instead."""
    rails, execution = settings.QADRA_RAILS, writer.execution
    try:
        if writer.takeovers > rails.takeovers:
            raise rails.exceeded("takeovers", "the execution")
        graph = Snapshot(name=execution.flow_name, flow_data=execution.flow_snapshot).graph
    except QadraError as error:
        writer.resume()
        writer.record(events.FlowFailed(error=error.message, code=error.code))
        writer.commit()
        return None
    if writer.progress.status == ExecutionStatus.PENDING:
        writer.record(events.FlowStarted(input=execution.input, start=graph.start, node_ids=graph.node_ids))
    return graph


class Driver:
    def __init__(self, writer: JournalWriter, graph: Graph[Node]) -> None:
        self.writer, self.lease, self.progress, self.graph = writer, writer.lease, writer.progress, graph
        self.steps = Steps(writer, graph)
        self.children = Children(self.steps)
        self.waits = Waits(self.steps, self.children)
        self.calls = Calls(self.lease.wakeup)
        self.ready: dict[str, StepFunction] = {}
        """Steps that may run once their start is committed."""
        self.called: dict[str, float] = {}
        """When each call in flight began."""
        self.began = self.connected = time.monotonic()
        self.stop_by: float | None = None

    def __contains__(self, node_id: object) -> bool:
        """Whether this driver has the node's step in hand."""
        return node_id in self.ready or node_id in self.calls

    def drive(self) -> None:
        try:
            self._look_at_children()
            while True:
                self._take_in()
                leaving = self._is_leaving()
                if not leaving:
                    self._start_what_can()
                self._commit()
                if self.progress.ended:
                    return
                if self.ready:
                    self._run_some()
                elif not self._wait(leaving) and self._let_go(leaving):
                    return
        finally:
            self.calls.interrupt()

    def _take_in(self) -> None:
        if self.lease.wakeup.is_set():
            self.lease.wakeup.clear()
        if self.lease.has_news:
            self.lease.has_news = False
            self.lease.wakes = self.writer.catch_up()
            self._look_at_children()
        for step, future in self.calls.finished():
            if not self.progress.ended:
                self._run(step, lambda _, future=future: future.result())  # type: ignore[misc]
            if step.usage:
                self._commit()  # which checks the family's tokens, before the execution can complete

    def _look_at_children(self) -> None:
        if any(visit.children for visit in self.progress.active.values()):
            self.children.look()

    def _is_leaving(self) -> bool:
        if leases.handing_over.is_set():
            self.stop_by = self.stop_by or time.monotonic() + GRACE
            return True
        return not self.calls and time.monotonic() - self.began > TIME_SLICE

    def _start_what_can(self) -> None:
        self.ready.update(self.waits.over(self))
        for node_id in planner.plan(self.graph, self.progress):
            if not self.progress.ended:
                self.steps.start(node_id)
                self.ready[node_id] = self.graph.nodes[node_id].run
        if not (self.progress.active or self.progress.ended):
            self.steps.conclude()

    def _commit(self) -> None:
        self.writer.commit()
        if self.steps.overrun and not self.progress.ended:
            self.steps.fail_execution(self.steps.overrun)
            self.writer.commit()
        if (now := time.monotonic()) - self.connected > CONNECTION_SLICE:
            self.connected = now
            db.release()

    def _run_some(self) -> None:
        for node_id in list(islice(self.ready, STEPS_PER_COMMIT)):
            if not self.progress.ended:
                self._run(self.steps.step(node_id), self.ready.pop(node_id))

    def _run(self, step: Step, work: StepFunction) -> None:
        began = self.called.pop(step.node_id, None) or time.monotonic()
        try:
            result = work(step)
            if isinstance(result, Spawn):
                self.children.spawn(step, result)
            elif inspect.isawaitable(result):
                self.calls.start(self.graph.nodes[step.node_id], step, result, seq=self.writer.seq)
                self.called[step.node_id] = began
                return
            else:
                self.steps.settle(step, result)
        except Exception as error:
            self.steps.fail(step, error)
        metrics.stepped(type(self.graph.nodes[step.node_id]).__name__, time.monotonic() - began)

    def _wait(self, leaving: bool) -> bool:
        """Wait for a call, or briefly for a timer or a child. Returns whether there may be more to do here."""
        db.release()
        if leaving:
            return bool(self.calls and self.stop_by and self.lease.wakeup.wait(self.stop_by - time.monotonic()))
        alarm = self.waits.next_alarm(self)
        delay = None if alarm is None else min(alarm - time.time(), 3600)
        if self.calls or (delay is not None and delay <= LINGER):
            self.lease.wakeup.wait(delay)
            return True
        return self.lease.has_news or (self.waits.on_running_children() and self.lease.wakeup.wait(LINGER))

    def _let_go(self, leaving: bool) -> bool:
        self.calls.interrupt()
        if not leaving:
            return self.writer.let_go(due=self.waits.next_alarm(self), pause=self.waits.only_on_people())
        if gone := self.writer.let_go(due=dispatch.due_soon(), pause=False):
            dispatch.send(self.lease.execution_id)
        return gone
