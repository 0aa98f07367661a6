"""Turning steps into events: what a node is given when it starts, and what its result or its failure records."""

import re
import time
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache, partial
from typing import Any
from uuid import uuid4

from django.conf import settings

from flows.engine import changes, events, family, planner, seeds
from flows.engine.call_history import OUTCOME_UNKNOWN
from flows.engine.failures import as_qadra_error, earliest_retry, failed_calls, reply_of, storable
from flows.engine.gate import Gates
from flows.engine.loops import Loops
from flows.engine.runtime import Writer
from flows.engine.state_size import StateSize, within_limit
from flows.graph.keys import RESERVED
from flows.graph.rails import RailExceeded
from flows.graph.spec import ERROR, MUST_CONNECT, Retry, template_sources
from flows.graph.structure import Graph
from flows.graph.templates import Scope
from flows.nodes.asking import stored_names
from flows.nodes.contract import Ask, Done, ExecutionContext, Fatal, Finish, Node, NodeResult, Round, Sleep, Step
from flows.nodes.errors import Final
from qadra.core.errors import QadraError

MAX_BACKOFF = 3_600

_READS_REPLY = re.compile(r"\berror(\.|\[\W{1,2})(status|body)\b")


class Steps:
    def __init__(self, writer: Writer, graph: Graph[Node], fixed: Mapping[str, Any]) -> None:
        self.writer, self.progress, self.graph = writer, writer.progress, graph
        self.rails = settings.QADRA_RAILS
        self.state_size = StateSize(writer.progress, self.rails)
        self.gates = Gates(writer)
        self._fixed = fixed
        self._loops = Loops(graph, writer.progress, self.state_size)
        row = writer.execution
        self._context = ExecutionContext(
            execution_id=row.id,
            root_id=row.root_id,
            tenant_id=row.tenant_id,
            user_id=row.started_by_id,
            roles=row.roles,
            seed=row.seed,
            is_agent_run=row.is_agent_run,
        )
        self._qadra_names = {"execution_id": str(row.id), "user": row.triggered_by if row.started_by_id else None}

    def start(self, node_id: str) -> None:
        if self.progress.steps >= self.rails.steps:
            self.fail_execution(self.rails.exceeded("steps", "the execution"), node_id)
        else:
            visit = self.progress.node_states[node_id]["visits"] + 1
            self.writer.record(events.NodeStarted(node_id=node_id, visit=visit, attempt=1))

    def restart(self, node_id: str) -> None:
        """Start a node's next attempt, or repeat the attempt that was in flight when a worker was lost."""
        visit = self.progress.active[node_id]
        recovered = visit.retry_at is None
        attempt = visit.attempt if recovered else visit.attempt + 1
        started = events.NodeStarted(node_id=node_id, visit=visit.number, attempt=attempt, recovered=recovered)
        self.writer.record(started)

    def step(self, node_id: str) -> Step:
        qadra_names = {**self._qadra_names, "now": _template_now(), **self._fixed}
        visit = self.progress.active[node_id]
        seed = seeds.earlier_seed(self.progress.earlier_seeds, node_id, visit.number)
        return Step(
            run=replace(self._context, seed=seed) if seed else self._context,
            node_id=node_id,
            visit=visit.number,
            attempt=visit.attempt,
            wait_id=visit.wait.wait_id if visit.wait else None,
            scope=Scope(ChainMap({RESERVED: qadra_names}, self.progress.state), self.rails),
            result_key=self.graph.nodes[node_id].result_key(node_id),
            connected=self.graph.connected(node_id),
            loop=self._loops.loop_state(node_id),
        )

    def settle(self, step: Step, result: NodeResult) -> None:
        match result:
            case Done(handle=handle):
                if handle in MUST_CONNECT and handle in self._node(step).fixed_handles and handle not in step.connected:
                    raise Fatal(f'it took its "{handle}" handle, and no edge leaves that')
                self.state_size.release(step.node_id)
                note = storable(result.note) if result.note else None
                self._complete(step, handle, writes=self.state_size.write(result.writes), note=note)
            case Round():
                self._complete(step, **self._loops.completion_fields(step, result))
            case Finish():
                self._finish(step, result)
            case Sleep():
                self.wait(step, kind="timer", until=result.until)
            case Ask():
                self.ask(step, result)
            case _:
                raise TypeError(f"a node must give an outcome, not {type(result).__name__}")

    def wait(self, step: Step, *, key: str | None = None, **details: Any) -> events.NodeWaiting:
        """Record that a step waits, or with `key` that one of its recorded calls does."""
        deadline = None
        if key is None:
            self._close_calls(step)
            deadline = self._deadline(step)
        wait = events.NodeWaiting(node_id=step.node_id, visit=step.visit, key=key, deadline=deadline, **details)
        self.gates.check_wait(wait)
        self.writer.record(wait)
        return wait

    def ask(self, step: Step, ask: Ask, *, key: str | None = None) -> None:
        self.writer.check_question(ask)
        fields = [field.as_json() for field in ask.fields]
        question = {"prompt": ask.prompt, "fields": fields, "details": dict(ask.details)}
        question, wait_id = within_limit(question, self.rails, "its question"), uuid4()
        question |= {
            "prompt_values": None if ask.prompt_values is None else list(ask.prompt_values),
            "assignees": None if ask.assignees is None else stored_names(ask.assignees),
            "not_by": stored_names(ask.not_by),
            "remind_at": ask.remind_at,
        }
        wait = self.wait(step, key=key, kind=ask.kind, wait_id=wait_id, role=ask.role, until=ask.expires_at, **question)
        self.writer.on_commit(partial(family.open_question, self.writer.execution, wait))
        if ask.on_open:
            self.writer.on_commit(partial(ask.on_open, wait_id))

    def fail(self, step: Step, cause: Exception) -> None:
        """Handle a failed attempt: retry the node, or else take its error handle, or else fail the execution."""
        error, visit = as_qadra_error(cause), self.progress.active[step.node_id]
        if visit.children:
            self.writer.on_commit(partial(family.cancel_locked, list(visit.children)))
        if step.loop is None:
            self.state_size.release(step.node_id)
        try:
            recovery = self._recovery(step, error, earliest_retry(cause))
        except QadraError as second:
            error, recovery = Fatal(f"{error.message}; then {second.message}", code=second.code), None
        failure = {"attempt": visit.attempt, "error": storable(error.message), "handle": None, **(recovery or {})}
        self._record_end(step, events.NodeFailed, failed_calls=failed_calls(cause), **failure)
        if recovery is None:
            self.fail_execution(error, step.node_id)

    def fail_execution(self, error: QadraError, node_id: str | None = None) -> None:
        message = f'node "{node_id}": {error.message}' if node_id else error.message
        self.writer.record(events.FlowFailed(error=storable(message), code=error.code, retry_at=error.retry_at))

    def conclude(self) -> None:
        """End an execution that has nothing left to run: complete it if it reached an End, or else fail it."""
        if self.progress.outputs is not None:
            self.writer.record(events.FlowCompleted(output=self.progress.outputs))
            return
        node_id, handle = self.progress.dead_end or (self.graph.start, None)
        way = f'its "{handle}" handle' if handle else "it"
        message = f"the execution stopped here without reaching an End, as no edge leaves {way}"
        self.fail_execution(QadraError(message, code="no_end"), node_id)

    def _recovery(self, step: Step, error: QadraError, not_before: datetime | None) -> dict[str, Any] | None:
        if isinstance(error, Fatal | RailExceeded):
            return None
        retry, attempt = self._node(step).retry, self.progress.active[step.node_id].attempt
        if retry and attempt < retry.attempts.render(step.scope) and _is_worth_retrying(error, retry):
            first = retry.backoff_seconds.render(step.scope)
            delay = min(first * 2 ** (attempt - 1), max(first, MAX_BACKOFF))
            retry_at = datetime.now(UTC) + timedelta(seconds=delay)
            return {"retry_at": max(retry_at, not_before or retry_at)}
        if ERROR not in step.connected:
            return None
        restored, unset = self._loops.close(step.node_id)
        caught = {"node_id": step.node_id, "message": storable(error.message), **(reply_of(error) or self._no_reply)}
        writes = self.state_size.write({**restored, "error": caught}, unset)
        return {"handle": ERROR, "writes": writes, "unset": unset, "next": self._follow(step, ERROR)}

    @cached_property
    def _no_reply(self) -> dict[str, None]:
        """The `status` and `body` of an error that is about no reply: null, or left out if the flow never reads them.

        A flow may give `error` whole as its output, and its callers and its saved cases know that without these keys.
        """
        texts = (text for node in self.graph.nodes.values() for text in template_sources(node))
        return {"status": None, "body": None} if any(map(_READS_REPLY.search, texts)) else {}

    def _deadline(self, step: Step) -> datetime | None:
        """Return when a step that begins to wait times out. All the waits of one attempt share its timeout."""
        timeout, earlier = self._node(step).timeout_seconds, self.progress.active[step.node_id].wait
        if earlier and self.progress.steps >= self.rails.steps:
            raise self.rails.exceeded("steps", "by waiting again, it")
        if earlier:
            return earlier.deadline
        return datetime.now(UTC) + timedelta(seconds=timeout.render(step.scope)) if timeout else None

    def _close_calls(self, step: Step) -> None:
        """Close the questions and cancel the children of the recorded calls that a coroutine left waiting."""
        if waits := list(self.progress.active[step.node_id].waiting_calls.values()):
            self.writer.on_commit(partial(family.abandon, waits))

    def _finish(self, step: Step, result: Finish) -> None:
        output = self.rails.clean(dict(result.output), "the output")
        within_limit({**(self.progress.outputs or {}), **output}, self.rails, "the output")
        self._complete(step, None, output=output, ends_loops=planner.open_loops_around(self.progress, step.node_id))
        if result.stop:
            self.conclude()

    def _complete(self, step: Step, handle: str | None, **details: Any) -> None:
        self._record_end(step, events.NodeCompleted, handle=handle, next=self._follow(step, handle), **details)

    def _record_end(self, step: Step, event_type: type[events.StepEnded], **details: Any) -> None:
        self._close_calls(step)
        self.gates.record_shown()
        ended = event_type(node_id=step.node_id, visit=step.visit, usage=step.usage or None, **details)
        self.writer.record(changes.shortened(ended, self.progress.state) if ended.writes else ended)
        if step.usage:
            self.writer.count(step.node_id, step.usage)

    def _follow(self, step: Step, handle: str | None) -> list[events.Arrival]:
        return planner.follow(self.graph, step.node_id, handle, self.progress.active[step.node_id].rounds)

    def _node(self, step: Step) -> Node:
        return self.graph.nodes[step.node_id]


def _is_worth_retrying(error: QadraError, retry: Retry) -> bool:
    if isinstance(error, Final) or error.code.startswith("rail_"):  # a child that passed a rail would pass it again
        return False
    return not retry.only_transient or (error.retry_at is not None and error.code != OUTCOME_UNKNOWN)


def _template_now() -> str:
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_template_second(seconds)}.{milliseconds:03}Z"


@lru_cache(maxsize=1)
def _template_second(seconds: int) -> str:
    return template_time(datetime.fromtimestamp(seconds, UTC)).partition(".")[0]


def template_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
