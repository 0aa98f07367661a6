"""The engine's metrics. Each function only adds to numbers in memory."""

import time

from flows.models import Execution
from flows.status import ENDED, ExecutionStatus
from qadra.core.metrics import Counter, Histogram
from qadra.llm.usage import Usage

_ended = Counter("qadra_executions_ended", "Executions that ended.", "status", zeros=[(s.value,) for s in ENDED])
_takeovers = Counter("qadra_takeovers", "Executions taken over from a worker whose lease lapsed.")
_tokens = Counter("qadra_flow_tokens", "Model tokens that executions used.", "kind", zeros=[("input",), ("output",)])
_queue = Histogram("qadra_queue_seconds", "From an execution's creation until a worker takes it up.")
_steps = Histogram(
    "qadra_step_seconds", "The work of a step, without its waits for people, timers or children.", "type"
)


def claimed(execution: Execution, *, takeovers: int) -> None:
    """Count a claim. Releasing a lease resets `takeovers`, so a claim that finds it above zero is a takeover."""
    if takeovers:
        _takeovers.add()
    elif execution.status == ExecutionStatus.PENDING and not execution.seq:  # a replay's child waited for a place
        _queue.observe(max(time.time() - execution.created_at.timestamp(), 0))


def stepped(node_type: str, seconds: float) -> None:
    _steps.observe(seconds, node_type)


def ended(execution: Execution, status: str) -> None:
    if not (execution.is_agent_run or execution.is_trial):  # a run has metrics of its own
        _ended.add(str(status))


def used(usage: Usage) -> None:
    _tokens.add("input", amount=usage.input_tokens)
    _tokens.add("output", amount=usage.output_tokens)
