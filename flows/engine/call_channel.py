"""A step's recorded calls, as its coroutine makes them on the event loop.

Only the driver's thread may write the journal. So the coroutine posts each start and result, and goes on when the
driver has committed it and delivered it back. A driver that has lost its lease delivers nothing.
"""

import asyncio
import hashlib
import inspect
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from flows.engine import events
from flows.engine.call_history import OUTCOME_UNKNOWN, CallHistory
from flows.engine.failures import as_qadra_error, storable
from flows.engine.progress import Progress
from flows.engine.state_size import within_limit
from flows.graph.rails import RailExceeded, Rails
from flows.nodes.contract import Ask, CallError, CallRequest, Child, Fatal, Sleep, Step, notes_of_call, usage_of_call
from qadra.core import computing, eventloop, jsonvalues
from qadra.core.deadlines import Stopwatch
from qadra.llm.usage import Usage

MAX_KEY_LENGTH = 300
START_DELAY = 0.1
"""The seconds for which a call's start is held back, so that a quick call's start and end are one commit."""
SETTLING_TURNS = 20
"""The turns of the event loop in which a coroutine must begin its next call, or be taken to wait for those it has."""


@dataclass(frozen=True)
class Waiting:
    """The message that a call's work has returned something to wait for."""

    key: str
    wait: Ask | Sleep | Child


@dataclass(frozen=True)
class Blocked:
    """The message that every open call of the coroutine waits, now that it has had this many deliveries."""

    deliveries: int


Message = events.CallEvent | Waiting | Blocked | Callable[[], object]


class CallChannel:
    def __init__(self, step: Step, history: CallHistory, progress: Progress, notify: Callable[[], None]) -> None:
        self.step = step
        self.messages: deque[Message] = deque()
        self.deliveries = 0
        """How many events the driver has delivered."""
        self.rail: asyncio.Timeout | None = None
        """The rail on the attempt's time, which is moved on so that it bounds each call."""
        self.before_result: Callable[[], Awaitable[None]] | None = None
        self._history, self._progress, self._notify = history, progress, notify
        self.stopwatch = Stopwatch(history.elapsed)
        self._where: dict[str, Any] = {"node_id": step.node_id, "visit": step.visit}
        self._made, self._received, self._is_closed = 0, 0, False
        self._used: set[str] = set()
        self._open: dict[str, asyncio.Task[Any]] = {}
        self._waiting: set[str] = set()
        self._working_since: dict[str, float] = {}
        self._awaited: dict[tuple[str, bool], asyncio.Future[Any]] = {}
        """The futures of calls that wait for the commit of their start (True), or of their end (False)."""
        self._settling: asyncio.Handle | None = None

    # The driver's side.

    def deliver(self, event: events.CallEvent) -> None:
        self.deliveries += 1
        eventloop.loop().call_soon_threadsafe(self._receive, event)

    # The coroutine's side.

    def elapsed(self) -> float:
        return self.stopwatch.elapsed()

    def on_commit(self, effect: Callable[[], object]) -> None:
        self._post(effect)

    def replays(self, key: str) -> bool:
        return bool((recorded := self._history.calls.get(key)) and recorded.ended)

    async def call(self, call: CallRequest) -> Any:
        self._admit(call.key)
        task = asyncio.current_task()
        assert task
        self._open[call.key] = task
        try:
            ended = await self._end_of(call)
            if isinstance(ended, events.CallCompleted):
                # A copy, which the node may change. The call stays open meanwhile, or the step could look blocked.
                return await computing.off_loop_if_large(ended.result, jsonvalues.clean, ended.result)
        finally:
            del self._open[call.key]
            self._waiting.discard(call.key)
            self._look_for_block()
        assert isinstance(ended, events.CallFailed)
        error = CallError(ended.error, code=ended.code, details=ended.details, retry_at=ended.retry_at)
        error.key = call.key
        raise error

    async def close(self) -> None:
        """Interrupt the calls that the coroutine left behind, as `gather` does when one of them fails."""
        self._is_closed = True
        if left := set(self._open.values()):
            for task in left:
                task.cancel()
            await asyncio.wait(left)

    def _admit(self, key: str) -> None:
        if self._is_closed:
            raise asyncio.CancelledError
        if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY_LENGTH and jsonvalues.clean_text(key) == key):
            raise Fatal(f"the key of a recorded call must be text of 1 to {MAX_KEY_LENGTH} characters")
        if usage_of_call.get() is not None:
            raise Fatal(f'the recorded call "{key}" is made within another, which would skip it when it replays')
        if key in self._used:
            raise Fatal(f'two recorded calls have the key "{key}"; give each call of a step its own')
        self._used.add(key)

    async def _end_of(self, call: CallRequest) -> events.CallEnded:
        key, digest, recorded = call.key, _digest(call.request), self._history.calls.get(call.key)
        if recorded and recorded.ended and not (recorded.started.before_edit and recorded.started.digest != digest):
            return recorded.ended
        if recorded and recorded.is_waiting:
            self._waiting.add(key)
        elif recorded and recorded.may_have_happened and not recorded.ended:
            error = f'the outcome of the call "{key}" is unknown, as it was interrupted; it was not repeated'
            self._post(events.CallFailed(**self._ending(key), error=error, code=OUTCOME_UNKNOWN))
        else:
            await self._start(call, digest)
            self._post(await self._work(call))
        self._look_for_block()
        return await self._commit_of(key, is_start=False)

    async def _start(self, call: CallRequest, digest: str) -> None:
        rails = self.step.scope.rails
        self._made = max(self._made, self._progress.calls) + 1
        if self._made > rails.calls:
            raise rails.exceeded("calls", "it")
        about = within_limit(dict(call.about), rails, "a call's description")
        options: dict[str, Any] = {"about": about, "risky": call.risky, "depends_on": list(call.depends_on)}
        self._history.apply(started := events.CallStarted(**self._where, key=call.key, digest=digest, **options))
        self.messages.append(started)
        if call.risky:  # any other is made again after a crash, whether or not its start was committed
            self._notify()
            await self._commit_of(call.key, is_start=True)

    async def _work(self, call: CallRequest) -> Message:
        usages: list[Usage] = []
        token = usage_of_call.set(usages)
        loop = asyncio.get_running_loop()
        self._working_since[call.key], start_is_due = self.elapsed(), loop.call_later(START_DELAY, self._notify)
        self._move_rail()
        try:
            outcome = await self._outcome(call)
            if self.before_result:
                await self.before_result()
            if not isinstance(outcome, Waiting):
                outcome.usage, usages = sum(usages, Usage()) or None, []
                outcome.seconds = round(self.elapsed() - self._working_since[call.key], 3)
            return outcome
        finally:
            start_is_due.cancel()
            usage_of_call.reset(token)
            self.step.usage = sum(usages, self.step.usage)  # what no event holds is counted with the step
            del self._working_since[call.key]
            self._move_rail()

    async def _outcome(self, call: CallRequest) -> events.CallEnded | Waiting:
        rails, notes = self.step.scope.rails, list[str]()
        token = notes_of_call.set(notes)
        try:
            result = call.work()
            result = await result if inspect.isawaitable(result) else result
            if isinstance(result, Ask | Sleep | Child):
                self._waiting.add(call.key)
                return Waiting(call.key, result)
            result, summary = await computing.off_loop_if_large(result, _storable_result, call, result, rails)
            note = storable("; ".join(notes)) or None
            return events.CallCompleted(**self._ending(call.key), result=result, summary=summary, note=note)
        except (Fatal, RailExceeded):
            raise
        except Exception as cause:
            error = as_qadra_error(cause)
            failure = {"error": storable(error.message), "code": error.code, "details": jsonvalues.clean(error.details)}
            return events.CallFailed(**self._ending(call.key), **failure, retry_at=error.retry_at)
        finally:
            notes_of_call.reset(token)

    def _ending(self, key: str) -> dict[str, Any]:
        return {**self._where, "key": key, "elapsed": round(self.elapsed(), 3)}

    def _post(self, message: Message) -> None:
        self.messages.append(message)
        self._notify()

    def _commit_of(self, key: str, *, is_start: bool) -> asyncio.Future[Any]:
        future = self._awaited[key, is_start] = asyncio.get_running_loop().create_future()
        return future

    def _receive(self, event: events.CallEvent) -> None:
        self._received += 1
        if not (is_start := isinstance(event, events.CallStarted)):
            self._history.apply(event)
            self._waiting.discard(event.key)
        if (future := self._awaited.pop((event.key, is_start), None)) and not future.done():
            future.set_result(event)
        self._look_for_block()

    def _move_rail(self) -> None:
        if self.rail:
            oldest = min(self._working_since.values(), default=self.elapsed())
            self.stopwatch.move(self.rail, oldest + self.step.scope.rails.attempt_seconds)

    def _look_for_block(self, turns: int = SETTLING_TURNS) -> None:
        """Tell the driver once all open calls wait, and the coroutine has had time to begin any others."""
        if self._settling:
            self._settling.cancel()
        self._settling = None
        if self._waiting and len(self._waiting) == len(self._open) and not self._working_since:
            if turns:
                self._settling = asyncio.get_running_loop().call_soon(self._look_for_block, turns - 1)
            else:
                self._post(Blocked(self._received))


def _storable_result(call: CallRequest, result: Any, rails: Rails) -> tuple[Any, Any]:
    """Return a call's result and its summary."""
    result = within_limit(result, rails, "a call's result")
    return result, within_limit(call.summarise(result), rails, "a call's summary") if call.summarise else None


def _digest(request: Any) -> str:
    if request is None:
        return ""
    return hashlib.sha256(jsonvalues.dumps(jsonvalues.clean(request)).encode()).hexdigest()[:32]
