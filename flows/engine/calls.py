"""Steps that wait on the network. They run on the shared event loop, where a timeout or a cancel interrupts them."""

import asyncio
import threading
from collections.abc import Awaitable, Iterator
from concurrent.futures import Future
from dataclasses import replace

from flows.engine.streaming import publisher
from flows.engine.streaming.subscribers import TextDelta
from flows.nodes.contract import Node, NodeError, NodeResult, Step
from qadra.core import eventloop


def timed_out(node: Node, step: Step) -> NodeError:
    assert node.timeout_seconds
    return NodeError(f"it timed out after {node.timeout_seconds.render(step.scope)} s", code="timeout")


class Calls:
    def __init__(self, wakeup: threading.Event) -> None:
        self._wakeup = wakeup
        self._in_flight: dict[str, tuple[Step, Future[NodeResult]]] = {}

    def __bool__(self) -> bool:
        return bool(self._in_flight)

    def __contains__(self, node_id: object) -> bool:
        return node_id in self._in_flight

    def start(self, node: Node, step: Step, call: Awaitable[NodeResult], *, seq: int) -> None:
        # The driver goes on changing its state meanwhile.
        step.scope = replace(step.scope, names=dict(step.scope.names))
        step.stream = lambda text: publisher.stream(step.context.execution_id, TextDelta(step.node_id, text, seq))
        future = eventloop.submit(_with_timeout(node, step, call))
        self._in_flight[step.node_id] = step, future
        future.add_done_callback(lambda _: self._wakeup.set())

    def finished(self) -> Iterator[tuple[Step, Future[NodeResult]]]:
        for node_id in [node_id for node_id, (_, future) in self._in_flight.items() if future.done()]:
            yield self._in_flight.pop(node_id)

    def close(self) -> None:
        """Interrupt every call that is in flight."""
        while self._in_flight:
            self._in_flight.popitem()[1][1].cancel()


async def _with_timeout(node: Node, step: Step, call: Awaitable[NodeResult]) -> NodeResult:
    rails, task = step.scope.rails, asyncio.ensure_future(call)
    try:
        timeout = node.timeout_seconds.render(step.scope) if node.timeout_seconds else None
        async with asyncio.timeout(min(timeout or rails.attempt_seconds, rails.attempt_seconds)) as limit:
            return await task
    except TimeoutError:
        if not limit.expired():
            raise
        if timeout and timeout <= rails.attempt_seconds:
            raise timed_out(node, step) from None
        raise rails.exceeded("attempt_seconds", "it") from None
    finally:
        task.cancel()
        await publisher.flush_tokens(step.context.execution_id)
