"""Metrics of runs. Custom agents share the label "own", as there may be any number of them."""

from typing import Any

from agents.models.runs import Run, RunStatus
from agents.runs.evals import evaluate
from agents.runs.schemas import RunResponse, TraceStep
from qadra.core import metrics
from qadra.llm.usage import Usage

AGENTS = ("data", "knowledge", "ops", "supervisor", "assistant", "own")
_STATUSES = (RunStatus.COMPLETED.value, RunStatus.FAILED.value, RunStatus.CANCELLED.value)

_ended = metrics.Counter(
    "qadra_runs", "Runs that ended.", "agent", "status", zeros=[(agent, end) for agent in AGENTS for end in _STATUSES]
)
_seconds = metrics.Histogram("qadra_run_seconds", "How long a run took.", "agent")
_evals = metrics.Counter("qadra_evals", "Evals of runs that completed or failed.", "agent", "result")
_tokens = metrics.Counter("qadra_run_tokens", "Model tokens that runs used, outside flows.", "agent", "kind")
_lost = metrics.Counter("qadra_runs_lost", "Runs that were given up, because every process that took them up stopped.")


def record_end(run: Run) -> None:
    agent = run.agent if run.agent in AGENTS else "own"
    _ended.add(agent, str(run.status))
    _seconds.observe((run.duration_ms or 0) / 1000, agent)
    if run.status != RunStatus.CANCELLED:
        fields: dict[str, Any] = {"id": run.id, "agent": run.agent, "status": run.status}
        response = RunResponse.model_construct(**fields, trace=[TraceStep.model_validate(step) for step in run.trace])
        _evals.add(agent, "passed" if evaluate(response).passed else "failed")
    if not (run.parent_id or run.execution_id):  # a parent or a flow counts these tokens itself
        usage = Usage.from_json(run.usage)
        _tokens.add(agent, "input", amount=usage.input_tokens)
        _tokens.add(agent, "output", amount=usage.output_tokens)
    if run.error_code == "lost":
        _lost.add()
