"""A run's trace, read from the recorded calls in its execution's journal.

A call's `about` has its step's `name`, `kind`, `tool`, `target`, `input` and `note`, and its `summary` is the step's
output. It has `agent` if a child run made it, `private` if its input and output are for the canvas alone, and `hidden`
if it is no step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from agents.models.runs import Run, RunStatus
from agents.runs.schemas import RequestedApproval, TraceStep
from flows.engine import events, journal
from flows.engine.call_history import CallHistory, RecordedCall
from qadra.llm.usage import Usage

REQUEST_APPROVAL = "request_approval"
CANCELLED = "run_cancelled"
"""The code of a call that was stopped because its run was cancelled."""


@dataclass(frozen=True)
class Trace:
    steps: list[dict[str, Any]]
    usage: Usage
    """What the run has paid for, its children included. A call that it took over from an earlier run is free."""
    outcome: dict[str, Any]
    """The run's `approvals` and `executions` so far."""


def read(runs: Sequence[Run]) -> list[Trace]:
    """Return the trace of each run, in two queries."""
    if not runs:
        return []
    places = [journal.VisitPlace(run.journal_id or run.id, run.node_id, run.visit, run.first_seq) for run in runs]
    children = list(Run.objects.filter(parent__in=runs).defer("outcome", "trace").order_by("agent"))
    return [
        _trace(run, visit, [child for child in children if child.parent_id == run.id])
        for run, visit in zip(runs, journal.read_visits(places), strict=True)
    ]


def _trace(run: Run, visit: Sequence[tuple[events.Event, datetime]], children: Sequence[Run]) -> Trace:
    def is_before_end(event: events.Event) -> bool:
        return not (isinstance(event, events.NodeFailed) and event.attempt == run.attempt)

    own = list(takewhile(is_before_end, (event for event, _ in visit)))
    times, agent = [at for _, at in visit], run.agent if run.parent_id else None
    calls = [call for call in CallHistory.of(own).calls.values() if call.started.about.get("agent") == agent]
    steps = [
        *map(_child_step, children),
        *(_step(call, times, run.completed_at) for call in calls if not call.started.about.get("hidden")),
    ]
    approvals = [
        RequestedApproval(id=step.output["approval_id"], tool=step.tool or "", target=step.target or "").as_json()
        for step in steps
        if step.name == REQUEST_APPROVAL and step.output
    ]
    executions = [call.started.about["execution_id"] for call in calls if "execution_id" in call.started.about]
    executions += [str(call.child.child_id) for call in calls if call.child]
    outcome = {"approvals": approvals, "executions": executions}
    return Trace([step.as_json() for step in steps], _usage(own, prefix=f"{agent}/" if agent else ""), outcome)


def status_of(event: str, code: str | None) -> RunStatus:
    """Return the status of a step whose call's latest event has this name, and this code if it failed."""
    if event == events.CallFailed.name:
        return RunStatus.CANCELLED if code == CANCELLED else RunStatus.FAILED
    return RunStatus.COMPLETED if event == events.CallCompleted.name else RunStatus.RUNNING


def _step(call: RecordedCall, times: Sequence[datetime], run_ended_at: datetime | None) -> TraceStep:
    about, ended = call.started.about, call.ended
    shown = ("name", "kind", "tool", "target", "note", *(() if about.get("private") else ("input",)))
    step = TraceStep(**{key: about[key] for key in shown if key in about}, started_at=times[call.places[0]])
    if call.wait and call.wait.kind == "approval":
        step.output = {"approval_id": str(call.wait.wait_id)}
    if ended and ended.seconds is not None:
        step.started_at = times[call.places[-1]] - timedelta(seconds=ended.seconds)
    if ended_at := times[call.places[-1]] if ended else run_ended_at:
        step.duration_ms = max(round((ended_at - step.started_at).total_seconds() * 1000), 0)
    if ended is None:
        return step
    step.note = "; ".join(filter(None, [step.note, getattr(ended, "note", None)])) or None
    step.status = status_of(ended.name, getattr(ended, "code", None))
    if isinstance(ended, events.CallFailed) and step.status == RunStatus.FAILED:
        step.error = ended.error
    elif isinstance(ended, events.CallCompleted) and step.output:
        step.output |= ended.result["answer"] or {"status": "expired"}
    elif isinstance(ended, events.CallCompleted) and not about.get("private"):
        step.output = ended.summary
    return TraceStep.model_validate({**vars(step), "usage": ended.usage and ended.usage.as_json()})


def _child_step(child: Run) -> TraceStep:
    fields = {"name": child.agent, "kind": "agent", "run_id": child.id, "error": child.error or None}
    timing = {"status": child.status, "started_at": child.created_at, "duration_ms": child.duration_ms}
    return TraceStep.model_validate({**fields, **timing, "usage": child.usage or None})


def _usage(attempts: Sequence[events.Event], *, prefix: str) -> Usage:
    """Return the usage of the last of these attempts, in the calls whose keys have this prefix."""
    usage = Usage()
    for event in attempts:
        if isinstance(event, events.NodeFailed):
            usage = Usage()
        elif isinstance(event, events.CallEnded | events.ChildFinished) and (event.key or "").startswith(prefix):
            usage += event.usage or Usage()
    return usage
