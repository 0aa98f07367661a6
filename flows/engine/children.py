"""Child executions. A child that ends or pauses only wakes its parent, which then journals what it finds."""

from collections import deque
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from flows.engine import child_states, dispatch, events, seeds
from flows.engine.child_states import ChildStates
from flows.engine.creation import Snapshot, call_seed, child_fields
from flows.engine.failed_items import Tally
from flows.engine.progress import Visit
from flows.engine.steps import Steps
from flows.graph.keys import RESERVED
from flows.graph.rails import SHARED_BY_FAMILY, RailExceeded
from flows.models import Execution
from flows.nodes.contract import Child, NodeError, Spawn, Step
from flows.status import ExecutionStatus
from qadra.core.errors import QadraError

MANY_PAUSED = 50


class Children:
    def __init__(self, steps: Steps) -> None:
        self._steps, self._writer, self._parent = steps, steps.writer, steps.writer.execution
        self._snapshots: dict[str, Snapshot] = {}
        self._states = ChildStates()
        self._unstarted: dict[str, deque[int]] = {}
        self._tally = Tally(steps.writer)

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
        self._unstarted.pop(step.node_id, None)
        self._steps.wait(
            step,
            kind="children",
            items=rails.clean(result.items, "its input"),
            seen={key: value for key, value in self._writer.progress.state.items() if key in result.reads},
            concurrency=result.concurrency,
            tolerate_failure=result.tolerate_failure,
            count_paused=result.count_paused,
            keeps_errors=result.keeps_errors,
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
        if child_id in self._states.queued:
            self._release(child_id)
        if (child := self._states.ended.get(child_id)) is None:
            return None
        self._record_end(wait, 0, child, key=wait.key)
        if child.error_code in SHARED_BY_FAMILY:
            raise RailExceeded(f"its child failed: {child.error}", code=child.error_code)
        return {"execution_id": str(child.id), "status": child.status, "output": child.output, "error": child.error}

    def refresh(self) -> None:
        """Read how the unfinished children stand, and load those that have ended."""
        if unfinished := [child for visit in self._writer.progress.active.values() for child in visit.child_ids()]:
            self._states = self._writer.read_children(unfinished)

    def all_paused(self, visit: Visit) -> bool:
        """Return whether none of a visit's children can move until a wait ends."""
        return not set(visit.child_ids()).difference(self._states.paused, self._states.queued, self._states.ended)

    def paused_to_watch(self) -> int:
        """Return how many children are paused, or 0 if they are few, or if a Map is yet to start items beside them."""
        waits = (visit.wait for visit in self._writer.progress.active.values())
        is_starting = any(wait and not wait.count_paused and self._unstarted.get(wait.node_id) for wait in waits)
        return 0 if is_starting or len(self._states.paused) < MANY_PAUSED else len(self._states.paused)

    def advance(self, node_id: str, visit: Visit) -> bool:
        """Record the children that have ended, and start more. Return whether every item has its result."""
        wait = visit.wait
        assert wait
        ended = self._states.ended
        for index, child_id in sorted((visit.children[each], each) for each in ended if each in visit.children):
            self._record_result(wait, index, ended[child_id])
        queued = [child for child in visit.children if child in self._states.queued] if self._states.queued else []
        if (unstarted := self._unstarted_items(wait, visit)) or queued:
            places = wait.concurrency - len(visit.children) + len(queued) + self._freed_places(wait, visit)
            for child_id in queued[: max(places, 0)]:
                self._release(child_id)
            self._start(wait, unstarted, places - len(queued))
        return len(visit.results) == len(wait.items)

    def fail(self, step: Step, error: Exception) -> None:
        """Fail a step's attempt. If it had children, their failed items no longer count."""
        if (wait := self._writer.progress.active[step.node_id].wait) and wait.kind == "children":
            self._tally.count_again()
        self._steps.fail(step, error)

    def _unstarted_items(self, wait: events.NodeWaiting, visit: Visit) -> deque[int]:
        """Return the indexes that are yet to start. In a retry they can lie between those that have finished."""
        if wait.node_id not in self._unstarted:
            started = {*visit.results, *visit.children.values()}
            self._unstarted[wait.node_id] = deque(index for index in range(len(wait.items)) if index not in started)
        return self._unstarted[wait.node_id]

    def _freed_places(self, wait: events.NodeWaiting, visit: Visit) -> int:
        """Return how many children have given up their place, because they wait only for people.

        A child that goes on again wakes its parent when it next pauses or ends, so this is never too low for long.
        """
        if wait.count_paused or not (paused := self._states.paused.intersection(visit.children)):
            return 0
        return len(paused - child_states.held_by_budget(self._parent))

    def _release(self, child_id: UUID) -> None:
        self._states.queued.remove(child_id)
        self._writer.on_commit(partial(dispatch.wake, child_id))

    def _start(self, wait: events.NodeWaiting, unstarted: deque[int], places: int) -> None:
        created: list[Execution] = []
        try:
            while unstarted and len(created) < places:
                if self._writer.leaves_for(self._snapshot(wait).missing_types):
                    break
                if child := self._new_child(wait, index := unstarted.popleft()):
                    created.append(child)
                    self._writer.record(events.ChildStarted(node_id=wait.node_id, index=index, child_id=child.id))
        finally:
            if created:
                self._writer.add_children(wait.node_id, created)

    def _new_child(self, wait: events.NodeWaiting, index: int) -> Execution | None:
        step, snapshot = self._steps.step(wait.node_id), self._snapshot(wait)
        step.scope = replace(step.scope, names={**wait.seen, RESERVED: step.scope.names[RESERVED]})
        try:
            child_input = self._steps.graph.nodes[wait.node_id].child_input(step, wait.items[index], index)
            earlier_waits = self._writer.progress.active[wait.node_id].earlier_waits
            earlier_seeds = self._writer.progress.earlier_seeds
            fields = seeds.child_fields(self._parent, earlier_seeds, wait.node_id, step.visit, index, earlier_waits)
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
        ended = self._record_end(wait, index, child, error=message, code=code or "cancelled")
        if code in SHARED_BY_FAMILY:
            raise RailExceeded(message, code=code)
        if not wait.tolerate_failure:
            retry_at = child.bookkeeping.get("retry_at") if child else None
            raise NodeError(message, code=code, retry_at=datetime.fromisoformat(retry_at) if retry_at else None)
        self._tally.add(1 - (child.failed_items if child else 0))
        if wait.keeps_errors:
            self._steps.state_size.gather(wait.node_id, ended.cause)

    def _record_end(
        self, wait: events.NodeWaiting, index: int, child: Execution | None, **result: Any
    ) -> events.ChildFinished:
        child_id, usage = (child.id, child.usage or None) if child else (None, None)
        ended = events.ChildFinished(node_id=wait.node_id, index=index, child_id=child_id, usage=usage, **result)
        self._writer.record(ended)
        return ended

    def _snapshot(self, wait: events.NodeWaiting) -> Snapshot:
        if wait.node_id not in self._snapshots:
            pinned = Snapshot.pinned(wait.flow_id, wait.flow_version) if wait.flow_id else None
            self._snapshots[wait.node_id] = pinned or self._inline_snapshot(wait.node_id)
        return self._snapshots[wait.node_id]

    def _inline_snapshot(self, node_id: str) -> Snapshot:
        inner = self._steps.graph.nodes[node_id].inner_flow()
        return Snapshot.of_node(f"{self._parent.flow_name} / {node_id}", self._writer.flow_data(), node_id, inner)
