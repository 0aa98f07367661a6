"""Running an agent's function as a run: opening its row, and closing it however the function ends."""

import asyncio
import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from agents.builtin.context import ENGINE_ERRORS, TIMED_OUT, AgentFunction, RunContext
from agents.models.conversations import Message
from agents.models.runs import RunStatus
from agents.runs import records, traces
from agents.runs.schemas import AgentAnswer, Finding
from flows.graph.rails import RailExceeded
from qadra.core import correlation, jsonvalues
from qadra.core.errors import QadraError

log = logging.getLogger(__name__)

UNSCRUBBED = "unscrubbed"
"""The key of the call that keeps, for whoever waits for a run, the fields of its outcome that quote the question."""


@dataclass(frozen=True)
class Ending:
    status: RunStatus
    failure: QadraError | None = None

    @property
    def error(self) -> str:
        return jsonvalues.clean_text(self.failure.message) if self.failure else ""


async def execute(context: RunContext, function: AgentFunction) -> Ending:
    """Run an agent, and return how it ended."""
    step, request = context.step, context.request
    step.on_commit(
        partial(
            records.begin,
            context.id,
            step.context.execution_id,
            agent=request.agent,
            parent_id=context.parent.id if context.parent else None,
            question_length=len(request.question),
            node_id=step.node_id,
            visit=step.visit,
            attempt=step.attempt,
        )
    )
    try:
        with correlation.about(run_id=context.id):
            ending = await _ending(context, function)
    except asyncio.CancelledError:  # its node timed out; if its step was dropped instead, no effect is run
        step.on_commit(partial(_close, context, Ending(RunStatus.CANCELLED)))
        raise
    except RailExceeded as error:
        step.on_commit(partial(_close, context, Ending(RunStatus.FAILED, error)))
        raise
    is_awaited = context.is_direct and not (context.parent or request.reply)
    if is_awaited and (unscrubbed := _unscrubbed(context, ending)):
        await step.call(UNSCRUBBED, lambda: context.vault.seal(unscrubbed), about={"hidden": True})
    step.on_commit(partial(_close, context, ending))
    return ending


async def delegate(parent: RunContext, agent: str, function: AgentFunction) -> Finding:
    """Ask another agent the same question, in a child run. Its failure is a finding like any other."""
    child = RunContext(parent.step, replace(parent.request, agent=agent), parent.vault, parent)
    ending = await execute(child, function)
    if ending.failure:
        parent.errors.append(ending.failure)
    answer = {name: getattr(child.result, name) for name in AgentAnswer.model_fields}
    return Finding(agent=agent, run_id=child.id, status=ending.status, error=ending.error or None, **answer)


async def _ending(context: RunContext, function: AgentFunction) -> Ending:
    try:
        await function(context)
    except ENGINE_ERRORS:
        raise
    except QadraError as error:
        return Ending(RunStatus.CANCELLED if error.code == traces.CANCELLED else RunStatus.FAILED, error)
    except Exception as error:
        return Ending(RunStatus.FAILED, context.unexpected(error))
    return Ending(RunStatus.COMPLETED)


def _unscrubbed(context: RunContext, ending: Ending) -> dict[str, Any]:
    fields = context.result.as_json() | {"error": ending.error}
    scrubbed = context.scrub.outcome(fields)
    return {name: value for name, value in fields.items() if value != scrubbed[name]}


def _close(context: RunContext, ending: Ending) -> None:
    code = ending.failure.code if ending.failure and ending.status == RunStatus.FAILED else ""
    run = records.close(
        context.id,
        ending.status,
        outcome=context.outcome(),
        error=context.scrub(ending.error) if code else "",
        code="timeout" if code == TIMED_OUT else code,
    )
    if run is None:
        return
    log.info("the run %s of %s is %s", run.id, run.agent, run.status)
    if (reply := context.request.reply) and not context.parent:
        content, unscrubbed = context.result.answer or "", _unscrubbed(context, ending)
        Message.objects.filter(pk=reply.message_id).update(content=content, unscrubbed=unscrubbed)
