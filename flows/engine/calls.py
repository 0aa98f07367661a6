"""Recorded calls, on the driver's thread: journalling what a step's coroutine posts, and ending the calls that wait."""

from datetime import UTC, datetime
from typing import Any

from flows.engine import events
from flows.engine.call_channel import Blocked, CallChannel, Waiting
from flows.engine.children import Children
from flows.engine.failures import storable
from flows.engine.progress import CallWait, Visit
from flows.engine.runtime import Scheduler
from flows.engine.steps import Steps
from flows.graph.rails import RailExceeded
from flows.nodes.contract import Ask, Sleep, Step
from qadra.core.errors import QadraError


class Calls:
    def __init__(self, steps: Steps, children: Children, scheduler: Scheduler) -> None:
        self._steps, self._children, self._scheduler = steps, children, scheduler
        self._writer, self._progress = steps.writer, steps.progress
        self.blocked: set[str] = set()
        """The nodes whose coroutine was dropped because all its calls wait. It runs again when one of them ends."""
        self._undelivered: list[events.CallEvent] = []

    def collect(self, channel: CallChannel) -> bool:
        """Record what a coroutine has posted. Return False if that failed its step, and so dropped the coroutine."""
        step = channel.step
        try:
            while channel.messages and not self._progress.ended:
                match message := channel.messages.popleft():
                    case events.CallEvent():
                        self._record(message)
                    case Waiting():
                        self._begin_wait(step, message)
                    case Blocked():
                        self._drop_if_blocked(channel, message)
                    case _:
                        self._writer.on_commit(message)
        except Exception as error:
            self._fail(step, error)
            return False
        return True

    def deliver(self, *, is_stopping: bool) -> None:
        """Let calls return, now that their events are committed. A driver that is stopping lets no new call begin."""
        committed, self._undelivered = self._undelivered, []
        for event in committed:
            channel, visit = self._scheduler.channel(event.node_id), self._progress.active.get(event.node_id)
            if channel and visit:
                if isinstance(event, events.CallStarted) or not is_stopping:
                    channel.deliver(event)
                elif not (visit.running_calls or channel.messages):
                    self._scheduler.drop(event.node_id)

    def end_waits(self, node_id: str, visit: Visit) -> None:
        """End each of a visit's waiting calls whose answer, time or child has come."""
        try:
            for key, wait in list(visit.waiting_calls.items()):
                if not self._progress.ended and (ended := self._outcome(wait)) is not None:
                    self._record(events.CallCompleted(node_id=node_id, visit=visit.number, key=key, **ended))
                    self.blocked.discard(node_id)
        except RailExceeded as error:
            self._fail(self._steps.step(node_id), error)

    def _record(self, event: events.CallEvent) -> None:
        self._writer.record(event)
        if isinstance(event, events.CallEnded) and event.usage:
            self._writer.count(event.node_id, event.usage)
        if not isinstance(event, events.CallStarted) or event.risky:
            self._undelivered.append(event)

    def _begin_wait(self, step: Step, waiting: Waiting) -> None:
        key, wait = waiting.key, waiting.wait
        try:
            if isinstance(wait, Ask):
                self._steps.ask(step, wait, key=key)
            elif isinstance(wait, Sleep):
                self._steps.wait(step, key=key, kind="timer", until=wait.until)
            elif not self._children.start_call(step, key, wait):
                self._scheduler.drop(step.node_id)  # the next worker finds the call open, and makes it again
        except RailExceeded:
            raise
        except QadraError as error:
            failure: dict[str, Any] = {"error": storable(error.message), "code": error.code}
            self._record(events.CallFailed(node_id=step.node_id, visit=step.visit, key=key, **failure))

    def _outcome(self, wait: CallWait) -> dict[str, Any] | None:
        """Return the fields of the event that ends a waiting call, or None if it must wait on."""
        event = wait.event
        if wait.child_id:
            result = self._children.result_of_call(event, wait.child_id)
            return None if result is None else {"result": result}
        is_due = event.until is not None and event.until <= datetime.now(UTC)
        if event.wait_id is None:
            return {} if is_due else None
        if is_due and not wait.is_settled:
            self._writer.expire(events.WaitExpired(node_id=event.node_id, wait_id=event.wait_id))
        if not wait.is_settled:
            return None
        answer, by = (wait.answer.input, wait.answer.by) if wait.answer else (None, None)
        return {"result": {"wait_id": str(event.wait_id), "answer": answer, "by": by}}

    def _drop_if_blocked(self, channel: CallChannel, blocked: Blocked) -> None:
        node_id = channel.step.node_id
        is_current = blocked.deliveries == channel.deliveries and not channel.messages
        if is_current and self._scheduler.channel(node_id) and all(e.node_id != node_id for e in self._undelivered):
            self._scheduler.drop(node_id)
            self.blocked.add(node_id)
            if channel.step.usage:  # which no call holds, and the next run of the coroutine starts without
                self._writer.count(node_id, channel.step.usage)

    def _fail(self, step: Step, error: Exception) -> None:
        self._scheduler.drop(step.node_id)
        self.blocked.discard(step.node_id)
        self._children.fail(step, error)
