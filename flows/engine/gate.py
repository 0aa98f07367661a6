"""The gate of an execution that is a trial, or that runs an unpublished graph. It alone holds back writes."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NoReturn

from flows.engine import events, unpublished
from flows.engine.runtime import Writer
from flows.graph.rails import TRIAL_STOPPED, WRITE_HELD, RailExceeded
from flows.nodes import outgoing
from flows.nodes.outgoing import Outgoing
from qadra.core import jsonvalues

MAX_SHOWN_CHARACTERS = 20_000
"""Of each text in a request."""

_ASKED = ("prompt", "fields", "details", "role", "assignees", "not_by")


class Gates:
    """An execution's gates, one for each step, and the requests that they have yet to record."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self.execution = writer, writer.execution
        self.shown: deque[events.RequestShown] = deque()
        """Any thread may add to it. Only the driver's may write the journal."""

    def around(self, node_id: str) -> AbstractContextManager[None]:
        """Have what this node sends pass its gate, also from a coroutine that is started within."""
        return self._gated(node_id) if self.execution.is_trial or self.execution.unpublished_of else nullcontext()

    @contextmanager
    def _gated(self, node_id: str) -> Iterator[None]:
        token = outgoing.gate.set(StepGate(self, node_id))
        try:
            yield
        finally:
            outgoing.gate.reset(token)

    def check_wait(self, wait: events.NodeWaiting) -> None:
        """Stop a trial at a question or a timer. A recorded call's timer, such as a pause between requests, runs."""
        if not self.execution.is_trial or wait.kind == "children" or (wait.kind == "timer" and wait.key):
            return
        if wait.kind == "budget":
            raise RailExceeded(f"a trial does not wait for a budget. {wait.prompt}", code=TRIAL_STOPPED)
        gate, data = StepGate(self, wait.node_id), wait.data()
        if wait.kind == "timer":
            timer = Outgoing(kind="timer", contents=lambda: {"until": data["until"]})
            gate.stop(timer, "a trial does not wait", TRIAL_STOPPED)
        asked = {name: data[name] for name in _ASKED if data.get(name)} | {"expires_at": data.get("until")}
        gate.stop(Outgoing(kind="question", contents=lambda: asked), "a trial asks nobody", TRIAL_STOPPED)

    def record_shown(self) -> None:
        while self.shown and not self._writer.progress.ended:
            self._writer.record(self.shown.popleft())


@dataclass(frozen=True)
class StepGate(outgoing.Gate):
    gates: Gates
    node_id: str

    def check(self, request: Outgoing) -> None:
        row = self.gates.execution
        try:
            if request.write:
                unpublished.refuse_write(row.unpublished_of, request.write)
        except unpublished.UnpublishedWrite as refusal:
            if not row.is_trial:
                raise
            self.stop(request, refusal.message, TRIAL_STOPPED)
        if row.is_trial and request.asked_because is not None:
            message = f"it needs an approval, and a trial asks nobody. {request.asked_because}"
            self.stop(request, message.strip(), TRIAL_STOPPED)
        if request.write and row.holds_writes:
            self.stop(request, f"{request.write} was not made, since a trial only shows a write", WRITE_HELD)

    def show(self, request: Outgoing, *, is_held: bool = False) -> None:
        if self.gates.execution.is_trial:
            contents = _shortened(jsonvalues.clean(request.contents()))
            shown = events.RequestShown(node_id=self.node_id, kind=request.kind, contents=contents, is_held=is_held)
            self.gates.shown.append(shown)

    def stop(self, request: Outgoing, message: str, code: str) -> NoReturn:
        """End the whole trial, as a rail would: no retry, error handle or agent may go on as if the request failed."""
        self.show(request, is_held=True)
        raise RailExceeded(message, code=code)


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_shortened(part) for part in value]
    is_long = isinstance(value, str) and len(value) > MAX_SHOWN_CHARACTERS
    return f"{value[:MAX_SHOWN_CHARACTERS]}… ({len(value):,} characters)" if is_long else value
