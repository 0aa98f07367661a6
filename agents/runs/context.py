"""The context of a running agent. Each call to a model, a tool or another agent goes through it, and is traced."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from agents.access import Provenance
from agents.models.runs import Run, RunStatus
from agents.runs import metrics, records
from agents.runs.privacy import Scrubber
from agents.runs.prompts import clip
from agents.runs.schemas import AgentAnswer, Finding, RunResult, TraceStep
from agents.tools import policy, rules
from agents.tools.contract import Caller
from flows.services.schemas import UsageResponse
from qadra.core import correlation, db, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.llm.completion import ChatMessage, Prompt, complete
from qadra.llm.replies import without_reasoning
from qadra.llm.usage import Usage

log = logging.getLogger(__name__)

MAX_TRACED_CHARACTERS = 4_000
CHILD_TIME_SHARE = 0.7
"""The share of a run's time limit that a child gets. One that hangs must leave its parent enough to conclude."""

AgentFunction = Callable[["RunContext"], Awaitable[None]]
"""An agent's code. It fills in `context.result`, which is kept even if the agent then fails."""

CloseHandler = Callable[["RunContext"], object]

EventHandler = Callable[[str, dict[str, Any]], None]
"""A callback that gets the name and the data of each event of a run as it happens."""


def ignore_event(event: str, data: dict[str, Any]) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """What an agent is asked, by whom, and who listens."""

    actor: Actor
    question: str
    connection: str | None = None
    history: Sequence[ChatMessage] = ()
    execution_id: UUID | None = None
    """Set when an Agent node asks. The agent then has the flow's authority."""
    message_id: UUID | None = None
    """Set when the answer is a reply in a conversation."""
    on_event: EventHandler = ignore_event
    on_usage: Callable[[Usage], None] = lambda usage: None


@dataclass(frozen=True, kw_only=True)
class AgentCaller(Caller):
    """The caller in an agent's run. Through `context`, a tool tells the run what it read or started."""

    context: "RunContext"


@dataclass
class ModelCallListener:
    """Receives the streamed text and the token usage of one call to a model."""

    step: TraceStep
    context: "RunContext"
    is_streamed: bool

    def stream(self, text: str) -> None:
        if self.is_streamed:
            self.context.request.on_event("token", {"text": jsonvalues.clean_text(text)})

    def count(self, usage: Usage) -> None:
        self.step.usage = UsageResponse(**usage.as_json())
        self.context.count(usage)


class RunContext:
    def __init__(self, agent: str, request: RunRequest, parent: "RunContext | None" = None) -> None:
        """Create the run's row. That uses the database, so do not call it on the event loop."""
        self.request, self.question, self.scrub = request, request.question, Scrubber(request.question)
        self.result, self.usage, self.provenance = RunResult(), Usage(), Provenance()
        self._trace: list[TraceStep] = []
        self.run: Run = records.begin(
            request.actor,
            agent,
            parent=parent.run if parent else None,
            question_length=len(request.question),
            execution_id=request.execution_id,
            is_private=request.message_id is not None,
        )
        self.caller = AgentCaller(
            actor=request.actor,
            agent=agent,
            execution_id=request.execution_id,
            granted=request.connection if request.execution_id else None,
            run_id=self.run.id,
            context=self,
        )

    def count(self, usage: Usage) -> None:
        self.usage += usage
        self.request.on_usage(usage)

    @contextmanager
    def step(self, name: str, kind: Literal["model", "tool", "agent"], **fields: Any) -> Iterator[TraceStep]:
        step, start = TraceStep(name=name, kind=kind, started_at=timezone.now(), **fields), time.monotonic()
        self._trace.append(step)
        self._emit_step(step)
        try:
            yield step
            step.status = RunStatus.FAILED if step.error else RunStatus.COMPLETED
        except Exception as error:
            step.status = RunStatus.FAILED
            step.error = error.message if isinstance(error, QadraError) else type(error).__name__
            raise
        finally:
            if step.status == RunStatus.RUNNING:
                step.status = RunStatus.CANCELLED
            step.duration_ms = round((time.monotonic() - start) * 1000)
            self._emit_step(step)

    def for_trace(self, value: Any) -> Any:
        """Scrub and then clip a value for the trace. Clipping first could leave half of the question in it."""
        scrubbed = self.scrub(value)
        text = scrubbed if isinstance(scrubbed, str) else jsonvalues.dumps(scrubbed)
        return scrubbed if len(text) <= MAX_TRACED_CHARACTERS else clip(text, MAX_TRACED_CHARACTERS)

    async def call_model(self, name: str, instructions: str, text: str, *, stream: bool = False) -> str:
        """Call the model for plain text, as one step of the trace. With `stream`, the asker sees it as it comes."""
        prompt = Prompt(text=text, system=instructions, earlier=self.request.history)
        with self.step(name, "model") as step:
            if reply := without_reasoning(await complete(prompt, ModelCallListener(step, self, stream))).strip():
                return jsonvalues.clean_text(reply)
            raise QadraError("the model's reply is empty", code="empty_reply")

    async def call_tool(
        self, name: str, tool: str, target: str | None = None, arguments: Any = None, *, traced: bool = True
    ) -> Any:
        """Call a tool through the policy. Turn `traced` off where its arguments may repeat the question."""
        with self.step(name, "tool", tool=tool, target=target) as step:
            step.input = self.for_trace(arguments) if traced else None
            if target:
                await db.off_loop(self._record_connection)(tool, target)
            result = await policy.call(self.caller, tool, target, arguments)
            step.output = self.for_trace(result) if traced else None
            return result

    async def delegate(self, agent: str, function: AgentFunction) -> Finding:
        """Ask another agent the same question, in a child run. Its failure is a finding like any other."""
        with self.step(agent, "agent") as step:
            request = replace(self.request, on_event=ignore_event, on_usage=self.count)
            child = await db.off_loop(RunContext)(agent, request, self)
            step.run_id = child.run.id
            run = await child.execute(function, seconds=settings.QADRA_AGENT_SECONDS * CHILD_TIME_SHARE)
            self.provenance.include(child.provenance)
            step.usage = UsageResponse(**child.usage.as_json())
            step.error = None if run.status == RunStatus.COMPLETED else run.error or "it was cancelled"
            answer = {name: getattr(child.result, name) for name in AgentAnswer.model_fields}
            return Finding(agent=agent, run_id=run.id, status=RunStatus(run.status), error=step.error, **answer)

    async def execute(
        self, function: AgentFunction, *, seconds: float | None = None, on_close: CloseHandler | None = None
    ) -> Run:
        """Run the agent and close its run, however it ends. `on_close` runs in the closing transaction."""
        seconds = seconds or settings.QADRA_AGENT_SECONDS
        limit = asyncio.timeout(seconds)
        saver = asyncio.create_task(self._keep_saving(limit))
        status, error, code = RunStatus.CANCELLED, "", ""
        try:
            with correlation.about(run_id=self.run.id):
                async with limit:
                    await function(self)
            status = RunStatus.COMPLETED
        except QadraError as failure:
            status, error, code = RunStatus.FAILED, failure.message, failure.code
        except Exception as failure:
            status, error, code = RunStatus.FAILED, f"it gave no answer within {seconds:g} s", "timeout"
            if not limit.expired():
                log.error("the run %s failed:\n%s", self.run.id, self.scrub(traceback.format_exc()))
                error, code = f"it failed with {type(failure).__name__}; the log has the cause", "internal"
        finally:
            saver.cancel()
            await asyncio.shield(db.off_loop(self._close)(status, error, code, on_close))
        return self.run

    def _record_connection(self, tool: str, name: str) -> None:
        """Add the target's connection to the provenance before the call, since even an error may reveal its data."""
        targets = rules.targets(self.caller, rules.named(self.request.actor.tenant, tool).tool)
        used = (target.connection for target in targets if target.name == name)
        self.provenance.connections.update(connection.id for connection in used if connection)

    def _emit_step(self, step: TraceStep) -> None:
        data = step.model_dump(mode="json", include={"name", "kind", "status", "tool", "target"})
        self.request.on_event("step", data)

    def _progress(self) -> dict[str, Any]:
        steps = [step.as_json() | self.scrub({"error": step.error, "target": step.target}) for step in self._trace]
        trace = jsonvalues.clean(steps)
        return {"trace": trace, "usage": self.usage.as_json(), "provenance": self.provenance.as_json()}

    async def _keep_saving(self, limit: asyncio.Timeout) -> None:
        """Save the run's progress periodically, and stop the agent once any process has cancelled the run's row."""
        is_running = True
        while is_running:
            await asyncio.sleep(records.SAVE_SECONDS)
            try:
                is_running = await db.off_loop(records.save)(self.run.id, **self._progress())
            except Exception:
                log.exception("saving the run %s failed, and will be tried again", self.run.id)
        if not limit.expired():
            limit.reschedule(0)

    def _close(self, status: RunStatus, error: str, code: str, on_close: CloseHandler | None) -> None:
        contents = {"outcome": self.scrub.outcome(self.result.as_json()), **self._progress()}
        with db.writing():
            Run.objects.filter(pk=self.run.id).update(**contents)
            records.close(self.run.id, status, error=jsonvalues.clean_text(self.scrub(error)), code=code)
            self.run.refresh_from_db()
            if on_close:
                on_close(self)
        metrics.record_end(self.run)
        with correlation.about(run_id=self.run.id):
            log.info("the run of %s is %s", self.run.agent, self.run.status)
