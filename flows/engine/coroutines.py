"""Steps that wait on the network. They run on the shared event loop, where a timeout or a cancel interrupts them."""

import asyncio
import inspect
from collections import deque
from collections.abc import Awaitable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from flows.engine import journal
from flows.engine.call_channel import CallChannel
from flows.engine.call_history import CallHistory
from flows.engine.streaming import publisher
from flows.engine.streaming.subscribers import TextDelta
from flows.nodes.contract import Node, NodeError, NodeResult, Step, usage_of_call
from qadra.core import eventloop
from qadra.core.deadlines import Stopwatch

if TYPE_CHECKING:
    from flows.engine.writer import JournalWriter


def timed_out(node: Node, step: Step) -> NodeError:
    assert node.timeout_seconds
    return NodeError(f"it timed out after {node.timeout_seconds.render(step.scope)} s", code="timeout")


class Coroutines:
    def __init__(self, writer: "JournalWriter") -> None:
        self._writer, self._wakeup = writer, writer.lease.wakeup
        self.channels: dict[str, CallChannel] = {}
        self._futures: dict[str, Future[NodeResult]] = {}

    def __bool__(self) -> bool:
        return bool(self._futures)

    def start(self, node: Node, step: Step, coroutine: Awaitable[NodeResult]) -> None:
        writer, node_id, execution_id = self._writer, step.node_id, step.context.execution_id
        # The driver goes on changing its state meanwhile.
        step.scope = replace(step.scope, names=dict(step.scope.names))
        step.stream = partial(self._stream, node_id)
        has_calls = writer.progress.active[node_id].has_calls
        recorded = journal.read_visit(execution_id, node_id, step.visit) if has_calls else ()
        channel = CallChannel(step, CallHistory.of(recorded), writer.progress, self._wakeup.set)
        step._recorder, channel.before_result = channel, partial(publisher.flush_tokens, execution_id)
        future = eventloop.submit(_within_limits(node, channel, coroutine))
        self.channels[node_id], self._futures[node_id] = channel, future
        future.add_done_callback(lambda _: self._wakeup.set())

    def finished(self) -> Iterator[tuple[CallChannel, Future[NodeResult]]]:
        for node_id in [node_id for node_id, future in self._futures.items() if future.done()]:
            yield (channel := self.channels.pop(node_id)), self._futures.pop(node_id)
            del channel.step  # the two are a cycle, which would keep the whole state until the collector came

    def drop(self, node_id: str) -> None:
        """Interrupt a step's coroutine, if it has one, and take no more notice of it."""
        if channel := self.channels.pop(node_id, None):
            channel.messages = deque(maxlen=0)  # which discards whatever it yet posts
            self._futures.pop(node_id).cancel()

    def close(self) -> None:
        for node_id in list(self._futures):
            self.drop(node_id)

    def _stream(self, node_id: str, text: str) -> None:
        token = TextDelta(node_id, text, self._writer.seq, is_of_call=usage_of_call.get() is not None)
        publisher.stream(self._writer.execution.id, token)


async def _turn_to_start(coroutine: Awaitable[NodeResult], stopwatch: Stopwatch) -> None:
    try:
        with stopwatch.timing():
            await eventloop.take_turn()
    except asyncio.CancelledError:
        if inspect.iscoroutine(coroutine):
            coroutine.close()
        raise


async def _within_limits(node: Node, channel: CallChannel, coroutine: Awaitable[NodeResult]) -> NodeResult:
    step, stopwatch = channel.step, channel.stopwatch
    await _turn_to_start(coroutine, stopwatch)
    with stopwatch.timing():
        task = asyncio.ensure_future(coroutine)
    try:
        seconds = node.timeout_seconds.render(step.scope) if node.timeout_seconds else None
        rail_at = stopwatch.elapsed() + step.scope.rails.attempt_seconds
        async with stopwatch.timeout(seconds) as own, stopwatch.timeout(rail_at) as channel.rail:
            return await task
    except TimeoutError:
        if own.expired():
            raise timed_out(node, step) from None
        if channel.rail and channel.rail.expired():
            raise step.scope.rails.exceeded("attempt_seconds", "it") from None
        raise
    finally:
        task.cancel()
        await channel.close()
        await publisher.flush_tokens(step.context.execution_id)
