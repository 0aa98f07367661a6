"""Running a case on the engine's planner, steps and fold, with a journal that stays in memory.

The case stands in for people, the clock and whatever reaches outside. Where branches run side by side, their steps
finish in the order of the expected path, so a race goes the way that it went when the case was recorded.
"""

import inspect
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, cast
from uuid import UUID, uuid4

from flows.engine import events, planner
from flows.engine.children import Children
from flows.engine.creation import Snapshot
from flows.engine.progress import Progress
from flows.engine.steps import Steps
from flows.engine.writer import JournalWriter
from flows.graph.fields import check_input
from flows.graph.keys import RESERVED
from flows.models import Execution
from flows.nodes.contract import Ask, Done, Fatal, Node, NodeError, Sleep, Spawn, Step
from flows.services.cases.format import ARROW, Case, RecordedResult, child_prefix, path_entry
from qadra.core import eventloop
from qadra.core.errors import Invalid


class Stalled(Exception):
    """The case does not say how this step goes on."""

    def __init__(self, name: str, why: str) -> None:
        self.name, self.why = name, why


class CaseRunner:
    def __init__(self, case: Case, *, deadline: float) -> None:
        self.case, self.deadline = case, deadline
        self.path: list[str] = []
        self.answers = {name: deque(given) for name, given in case.answers.items()}
        self.results = {name: deque(given) for name, given in case.results.items()}

    def play(self, snapshot: Snapshot) -> Progress:
        """It raises `Stalled` if the execution cannot end."""
        return _Player(self, snapshot.execution(self.case.input, tenant_id=uuid4()), prefix="").play()

    def is_next(self, name: str, opening: str) -> bool:
        """Whether the expected path goes on with this node, or with one whose name has this opening."""
        coming = (self.case.expect.path or [])[len(self.path) : len(self.path) + 1]
        return any(each.partition(ARROW)[0] == name or each.startswith(opening) for each in coming)


class _Player:
    """One execution of a rehearsal. It is its own writer, which keeps nothing and has no effects."""

    def __init__(self, rehearsal: CaseRunner, execution: Execution, *, prefix: str) -> None:
        self.rehearsal, self.execution, self.prefix, self.progress = rehearsal, execution, prefix, Progress()
        self.graph = Snapshot.of_execution(execution).graph
        self.record(events.FlowStarted(input=execution.input, start=self.graph.start, node_ids=self.graph.node_ids))
        self.steps = _Steps(cast(JournalWriter, self), self.graph)
        self.steps.fixed = dict(rehearsal.case.qadra)
        self.children = _Children(self.steps)

    def record(self, event: events.Event) -> None:
        self.progress.apply(event)
        failed = isinstance(event, events.NodeFailed)
        if isinstance(event, events.StepEnded) and not getattr(event, "retry_at", None):
            self.rehearsal.path.append(path_entry(self.prefix + event.node_id, event.handle, failed=failed))

    def also(self, effect: Callable[[], object]) -> None:
        pass

    def play(self) -> Progress:
        stalled: dict[str, Stalled] = {}
        while not self.progress.ended:
            for node_id in planner.plan(self.graph, self.progress):
                if not self.progress.ended:
                    self.steps.start(node_id)
            if free := [node_id for node_id in self.progress.active if node_id not in stalled]:
                node_id = self._choose(free)
                if time.monotonic() > self.rehearsal.deadline:
                    raise Stalled(self.prefix + node_id, "was not run, because the time for the cases is up")
                try:
                    self._attempt(node_id)
                except Stalled as error:
                    stalled[node_id] = error  # another branch may yet end the execution
            elif self.progress.active:
                raise next(iter(stalled.values()))
            elif not self.progress.ended:
                self.steps.conclude()
        return self.progress

    def _choose(self, free: Sequence[str]) -> str:
        is_next = self.rehearsal.is_next
        return next((own for own in free if is_next(self.prefix + own, f"{self.prefix}{own}[")), free[0])

    def _attempt(self, node_id: str) -> None:
        if self.progress.active[node_id].retry_at:
            self.steps.restart(node_id)
        node, step = self.graph.nodes[node_id], self.steps.step(node_id)
        try:
            self.steps.settle(step, self._recorded(step) if node.reaches_outside() else self._run(node, step))
        except Stalled:
            raise
        except Exception as error:
            self.steps.fail(step, error)

    def _recorded(self, step: Step) -> Done:
        given: RecordedResult = self._next(
            self.rehearsal.results, step, "reaches outside, and the case has no result for it"
        )
        if given.error is not None:
            raise (Fatal if given.fatal else NodeError)(given.error)
        if given.handle not in (handles := self.graph.nodes[step.node_id].handles()):
            has = ", ".join(f'"{handle}"' if handle else "the ordinary one" for handle in handles)
            raise Stalled(self.prefix + step.node_id, f"has a result in the case for none of its handles: {has}")
        result = step.done(given.result).writes if "result" in given.model_fields_set else {}
        return Done(writes={**result, **given.writes}, handle=given.handle)

    def _run(self, node: Node, step: Step) -> Any:
        outcome = _awaited(node.run(step))
        while isinstance(outcome, Sleep | Ask | Spawn):
            outcome = _awaited(node.resume(step, self._reply(step, outcome)))
        return outcome

    def _reply(self, step: Step, wait: Sleep | Ask | Spawn) -> Any:
        if isinstance(wait, Spawn):
            return self._play_children(step, wait)
        if isinstance(wait, Sleep):
            return None
        answer = self._next(self.rehearsal.answers, step, "asks a question, and the case has no answer for it")
        if answer is None and wait.expires_at is None:
            raise Stalled(self.prefix + step.node_id, "never expires, but does in the case")
        try:
            return None if answer is None else check_input(wait.fields, answer)
        except Invalid as error:
            raise Stalled(self.prefix + step.node_id, f"refuses the case's answer: {error.message}") from None

    def _play_children(self, step: Step, spawn: Spawn) -> list[Any]:
        self.children.spawn(step, spawn)
        visit = self.progress.active[step.node_id]
        while not self.children.tend(step.node_id, visit):
            begun = {child: child_prefix(self.prefix + step.node_id, index) for child, index in visit.children.items()}
            chosen = next((child for child in begun if self.rehearsal.is_next("", begun[child])), next(iter(begun)))
            child = self.children.made.pop(chosen)
            self.children.ended(child, _Player(self.rehearsal, child, prefix=begun[chosen]).play())
        return [visit.results[index] for index in range(len(visit.results))]

    def _next(self, script: dict[str, deque[Any]], step: Step, lack: str) -> Any:
        if not (left := script.get(name := self.prefix + step.node_id)):
            raise Stalled(name, lack if left is None else f"{lack} this time")
        return left.popleft()


class _Steps(Steps):
    fixed: dict[Any, Any]
    """What templates find under `qadra`."""

    def step(self, node_id: str) -> Step:
        step = super().step(node_id)
        step.scope.names[RESERVED].update(self.fixed)
        return step


class _Children(Children):
    def __init__(self, steps: Steps) -> None:
        super().__init__(steps)
        self.made: dict[UUID, Execution] = {}

    def _make(self, wait: events.NodeWaiting, index: int) -> Execution | None:
        if child := super()._make(wait, index):
            self.made[child.id] = child
        return child

    def ended(self, child: Execution, progress: Progress) -> None:
        for name in ("status", "output", "error", "error_code"):
            setattr(child, name, getattr(progress, name))
        self._at_rest = {child.id: child}


def _awaited(outcome: Any) -> Any:
    async def wait() -> Any:
        return await outcome

    return eventloop.submit(wait()).result() if inspect.isawaitable(outcome) else outcome
