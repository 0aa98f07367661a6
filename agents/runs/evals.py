"""Evaluating a run. Only its trace and status are read, so the same run always gets the same evaluation."""

from agents.runs.schemas import Evaluation, RunResponse, StepError

_CRITICAL_STEPS = {
    "data": ("read_schema", "write_sql", "query", "summarise"),
    "knowledge": ("search", "answer"),
    "ops": ("observe", "diagnose"),
    "supervisor": ("data", "knowledge", "ops", "conclude"),
}
_TOOL_LOOP_STEPS = ("think",)


def evaluate(run: RunResponse) -> Evaluation:
    critical = _CRITICAL_STEPS.get(run.agent, _TOOL_LOOP_STEPS)
    done = {step.name for step in run.trace if step.status == "completed"}
    missing = [name for name in critical if name not in done]
    errors = [
        StepError(step=" ".join(filter(None, (step.name, step.tool, step.target))), error=step.error or "it failed")
        for step in run.trace
        if step.status == "failed"
    ]
    return Evaluation(
        run_id=run.id,
        status=run.status,
        passed=run.status == "completed" and not missing and not errors,
        critical_steps=list(critical),
        missing_steps=missing,
        errors=errors,
    )
