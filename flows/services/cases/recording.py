"""Turning an execution into a case."""

import time
from collections import defaultdict
from typing import Any
from uuid import UUID

from flows.engine import changes, events, journal
from flows.engine.call_history import CallHistory
from flows.engine.creation import Snapshot
from flows.engine.steps import template_time
from flows.graph.keys import RESERVED
from flows.graph.spec import ERROR
from flows.graph.structure import Graph
from flows.models import Execution
from flows.nodes.contract import Node
from flows.services import access
from flows.services.cases import comparison
from flows.services.cases.format import Case, child_prefix, path_entry
from flows.services.cases.runner import CaseRunner
from flows.status import ExecutionStatus
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Conflict, Forbidden
from qadra.core.schemas import parse


def record(actor: Actor, execution: Execution, name: str | None) -> Case:
    """Return an execution as a case. It is replayed at once, so it passes on the flow that it was recorded from."""
    actor.require(OPERATOR, to="save a test")
    if execution.status not in (ExecutionStatus.COMPLETED, ExecutionStatus.FAILED):
        raise Conflict(f"only a completed or failed execution can be a test, and this one is {execution.status}")
    if execution.is_trial:
        raise Conflict("a trial runs only one node, so it cannot be a test of its flow", code="trial")
    if execution.is_agent_run:
        raise Conflict("an agent's run cannot be a test, since its question is not kept", code="agent_run")
    snapshot = Snapshot.from_execution(execution)
    recorder = _CaseRecorder(with_calls=not access.is_private(execution, calls=True))
    path = recorder.read(execution.id, snapshot.graph, prefix="")
    if access.is_private(execution):
        raise Forbidden("every operator can read a test, and this execution holds what some of them may not see")
    reads_qadra = any(RESERVED in node.reads() for _, node in snapshot.graph.every_node())
    content = {
        "name": name or f"Execution {str(execution.id)[:8]}",
        "source": "recorded",
        "input": execution.input,
        "qadra": _qadra_names(execution) if reads_qadra else {},
        "answers": dict(recorder.answers),
        "results": dict(recorder.results),
        "expect": comparison.expected(journal.load(execution)[0], path),
    }
    return _repeatable(snapshot, parse(Case, {key: value for key, value in content.items() if value}))


def _qadra_names(execution: Execution) -> dict[str, str | None]:
    return {
        "now": template_time(execution.created_at),
        "user": execution.triggered_by if execution.started_by_id else None,
        "execution_id": str(execution.id),
    }


def _repeatable(snapshot: Snapshot, case: Case) -> Case:
    """Replay a new case, and have it ignore output that varies by time or chance. Refuse it if its path varies."""
    deadline = time.monotonic() + comparison.TIMEOUT
    differences = list(comparison.differences(snapshot, CaseRunner(case, deadline=deadline)))
    if other := next((diff for diff in differences if not diff.place.startswith(("output", "error"))), None):
        raise Conflict(f"this execution does not go the same way twice: {other.message}", code="not_repeatable")
    if differences:
        case.expect.ignore = [diff.place for diff in differences]
    return comparison.with_sent(snapshot, case, deadline)


class _CaseRecorder:
    def __init__(self, *, with_calls: bool) -> None:
        self._with_calls = with_calls
        self.answers: dict[str, list[Any]] = defaultdict(list)
        self.results: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def read(self, execution_id: UUID, graph: Graph[Node], *, prefix: str) -> list[str]:
        """Record answers and outside results, and return the path. A child's steps come before the step that ran it."""
        path: list[str] = []
        child_paths: dict[str, list[str]] = defaultdict(list)
        calls: dict[str, CallHistory] = defaultdict(CallHistory)
        for event in changes.made_whole(journal.read(execution_id)):
            if node_id := getattr(event, "node_id", None):
                calls[node_id].apply(event)
            if isinstance(event, events.FlowDerived) and (event.writes or event.unset):
                raise Conflict("its state was edited in a fork, which its input cannot repeat", code="not_repeatable")
            if not isinstance(event, events.StepEnded | events.WaitSettled | events.ChildFinished):
                continue
            name = prefix + event.node_id
            if event.node_id not in graph.nodes:
                raise _removed_node_error(name)
            outside = graph.nodes[event.node_id].reaches_outside()
            if isinstance(event, events.StepEnded):
                is_replayed = self._with_calls and graph.nodes[event.node_id].replays_calls
                if is_replayed and isinstance(event, events.NodeCompleted) and calls[event.node_id].calls:
                    self.results[name].append({"calls": _calls(calls[event.node_id])})
                elif outside:
                    self.results[name].append(_result(event, graph))
                if not getattr(event, "retry_at", None):
                    del calls[event.node_id]
                    path += [*child_paths.pop(name, []), path_entry(name, event)]
            elif outside:
                continue
            elif isinstance(event, events.WaitSettled):
                self.answers[name].append(event.input if isinstance(event, events.InputReceived) else None)
            elif event.child_id:
                if event.node_id not in graph.inner:
                    raise _removed_node_error(name)
                inner = graph.inner[event.node_id]
                child_paths[name] += self.read(event.child_id, inner, prefix=child_prefix(name, event.index))
        return path


def _removed_node_error(name: str) -> Conflict:
    """Return the error for a removed node. A replay keeps a Map's finished children even if their graph is edited."""
    return Conflict(f'node "{name}" ran before the flow was edited, and is no longer in it', code="not_repeatable")


def _calls(history: CallHistory) -> dict[str, dict[str, Any]]:
    recorded: dict[str, dict[str, Any]] = {}
    for key, call in history.calls.items():
        if call.wait and call.wait.kind == "budget":  # a test calls no model, so it never waits for one
            continue
        if isinstance(call.ended, events.CallFailed):
            recorded[key] = {"error": call.ended.error, "code": call.ended.code}
        elif isinstance(call.ended, events.CallCompleted):
            recorded[key] = {"result": call.ended.result}
    return recorded


def _result(event: events.StepEnded, graph: Graph[Node]) -> dict[str, Any]:
    node = graph.nodes[event.node_id]
    if isinstance(event, events.NodeFailed):
        return _failure(event, node, has_error_edge=ERROR in graph.connected(event.node_id))
    writes, key = dict(event.writes), node.result_key(event.node_id)
    result = {"result": writes.pop(key)} if key and key in writes else {}
    return result | {name: value for name, value in (("writes", writes), ("handle", event.handle)) if value}


def _failure(event: events.NodeFailed, node: Node, *, has_error_edge: bool) -> dict[str, Any]:
    failure: dict[str, Any] = {"error": event.error}
    if event.retry_at:
        return failure
    retry, caught = node.retry, event.writes.get("error", {})
    if not event.handle and (has_error_edge or (retry and event.attempt == 1 and not retry.only_transient)):
        return failure | {"fatal": True}
    if caught.get("status") is not None:
        failure |= {"status": caught["status"], "body": caught["body"]}
    was_spared = retry and not (retry.attempts.is_literal and event.attempt >= float(retry.attempts.source))
    return failure | {"final": True} if was_spared else failure
