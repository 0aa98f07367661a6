"""Child executions. A child that ends or pauses only wakes its parent, which then journals what it finds."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from flows.engine import events
from flows.engine.creation import Snapshot, call_seed, child_fields
from flows.engine.progress import Visit
from flows.engine.steps import Steps
from flows.graph.keys import RESERVED
from flows.graph.rails import SHARED_BY_FAMILY, RailExceeded
from flows.models import Execution
from flows.nodes.contract import Child, NodeError, Spawn, Step
from flows.status import ExecutionStatus
from qadra.core.errors import QadraError


class Children:
    def __init__(self, steps: Steps) -> None:
        self._steps, self._writer, self._parent = steps, steps.writer, steps.writer.execution
        self._snapshots: dict[str, Snapshot] = {}
        self._at_rest: dict[UUID, Execution] = {}

    def spawn(self, step: Step, result: Spawn) -> None:
        """Start a node's wait for children. A named flow's version is pinned now, so every item runs the same one."""
        rails, inner = self._steps.rails, self._steps.graph.nodes[step.node_id].inner_flow()
        if result.items and len(self._parent.lineage) >= rails.depth:
            raise rails.exceeded("depth", "it")
        if len(result.items) > rails.children:
            raise rails.exceeded("children", "it")
        tenant_id = self._parent.tenant_id
        snapshot = Snapshot.named(tenant_id, inner) if isinstance(inner, str) else self._inline_snapshot(step.node_id)
        if self._writer.leaves_for(snapshot.missing_types):
            return  # the next worker finds the step started and not waiting, and runs it again
        snapshot.graph  # noqa: B018 - a flow with errors fails the node, not each item
        self._snapshots[step.node_id] = snapshot
        self._steps.wait(
            step,
            kind="children",
            items=rails.clean(result.items, "its input"),
            seen={key: value for key, value in self._writer.progress.state.items() if key in result.reads},
            concurrency=result.concurrency,
            tolerate_failure=result.tolerate_failure,
            flow_id=snapshot.flow_id,
            flow_version=snapshot.version,
        )

    def start_call(self, step: Step, key: str, child: Child) -> bool:
        """Start the child of a recorded call. Return False if the execution is left for a worker that can run it."""
        if len(self._parent.lineage) >= self._steps.rails.depth:
            raise self._steps.rails.exceeded("depth", "it")
        snapshot = Snapshot.named(self._parent.tenant_id, child.flow)
        if self._writer.leaves_for(snapshot.missing_types):
            return False
        fields = child_fields(self._parent, step.node_id, step.visit, 0)
        fields["seed"] = call_seed(step.idempotency_key_for(key), child.flow, child.input)
        execution = snapshot.execution(dict(child.input), **fields)
        self._steps.wait(step, key=key, kind="children", flow_id=snapshot.flow_id, flow_version=snapshot.version)
        self._writer.record(events.ChildStarted(node_id=step.node_id, index=0, child_id=execution.id, key=key))
        self._writer.add_children(step.node_id, [execution])
        if child.on_start:
            self._writer.on_commit(partial(child.on_start, execution.id))
        return True

    def result_of_call(self, wait: events.NodeWaiting, child_id: UUID) -> dict[str, Any] | None:
        """Record the end of a recorded call's child and return the call's result. Until it ends, return None."""
        if (child := self._at_rest.get(child_id)) is None or child.status == ExecutionStatus.PAUSED:
            return None
        self._record_end(wait, 0, child, key=wait.key)
        if child.error_code in SHARED_BY_FAMILY:
            raise RailExceeded(f"its child failed: {child.error}", code=child.error_code)
        return {"execution_id": str(child.id), "status": child.status, "output": child.output, "error": child.error}

    def refresh(self) -> None:
        """Load the child executions that have ended or paused."""
        if unfinished := [child for visit in self._writer.progress.active.values() for child in visit.child_ids()]:
            self._at_rest = {child.id: child for child in self._writer.children_at_rest(unfinished)}

    def all_paused(self, visit: Visit) -> bool:
        return all(child in self._at_rest for child in visit.child_ids())

    def advance(self, node_id: str, visit: Visit) -> bool:
        """Record the children that have ended, and start more. Return whether every item has its result."""
        wait = visit.wait
        assert wait
        for child_id, index in list(visit.children.items()):
            if (child := self._at_rest.get(child_id)) and child.status != ExecutionStatus.PAUSED:
                self._record_result(wait, index, child)
        created: list[Execution] = []
        try:
            while len(visit.children) < wait.concurrency and (index := _started_count(visit)) < len(wait.items):
                if self._writer.leaves_for(self._snapshot(wait).missing_types):
                    break
                if child := self._new_child(wait, index):
                    created.append(child)
                    self._writer.record(events.ChildStarted(node_id=node_id, index=index, child_id=child.id))
        finally:
            if created:
                self._writer.add_children(node_id, created)
        return len(visit.results) == len(wait.items)

    def _new_child(self, wait: events.NodeWaiting, index: int) -> Execution | None:
        step, snapshot = self._steps.step(wait.node_id), self._snapshot(wait)
        step.scope = replace(step.scope, names={**wait.seen, RESERVED: step.scope.names[RESERVED]})
        try:
            child_input = self._steps.graph.nodes[wait.node_id].child_input(step, wait.items[index], index)
            earlier_waits = self._writer.progress.active[wait.node_id].earlier_waits
            fields = child_fields(self._parent, wait.node_id, step.visit, index, earlier_waits)
            return snapshot.execution(child_input, **fields)
        except RailExceeded:
            raise
        except QadraError as error:
            self._record_failure(wait, index, None, f"could not start: {error.message}", error.code)
            return None

    def _record_result(self, wait: events.NodeWaiting, index: int, child: Execution) -> None:
        if child.status == ExecutionStatus.COMPLETED:
            output = self._steps.state_size.gather(wait.node_id, child.output)
            self._record_end(wait, index, child, output=output)
        else:
            cause = f"failed: {child.error}" if child.error else "was cancelled"
            self._record_failure(wait, index, child, cause, child.error_code)

    def _record_failure(
        self, wait: events.NodeWaiting, index: int, child: Execution | None, cause: str, code: str | None
    ) -> None:
        message = f"{f'the child for item {index}' if len(wait.items) > 1 else 'its child'} {cause}"
        self._record_end(wait, index, child, error=message)
        if code in SHARED_BY_FAMILY:
            raise RailExceeded(message, code=code)
        if not wait.tolerate_failure:
            retry_at = child.bookkeeping.get("retry_at") if child else None
            raise NodeError(message, code=code, retry_at=datetime.fromisoformat(retry_at) if retry_at else None)

    def _record_end(self, wait: events.NodeWaiting, index: int, child: Execution | None, **result: Any) -> None:
        child_id, usage = (child.id, child.usage or None) if child else (None, None)
        ended = events.ChildFinished(node_id=wait.node_id, index=index, child_id=child_id, usage=usage, **result)
        self._writer.record(ended)

    def _snapshot(self, wait: events.NodeWaiting) -> Snapshot:
        if wait.node_id not in self._snapshots:
            pinned = Snapshot.pinned(wait.flow_id, wait.flow_version) if wait.flow_id else None
            self._snapshots[wait.node_id] = pinned or self._inline_snapshot(wait.node_id)
        return self._snapshots[wait.node_id]

    def _inline_snapshot(self, node_id: str) -> Snapshot:
        inner = self._steps.graph.nodes[node_id].inner_flow()
        return Snapshot(name=f"{self._parent.flow_name} / {node_id}", flow_data=inner)


def _started_count(visit: Visit) -> int:
    """Return how many items have started. They start in order, so this is also the index of the next."""
    return len(visit.children) + len(visit.results)
