"""The context of a running agent. Whatever it asks of a model, a tool or the database is a recorded call.

An agent's function is replayed after a crash or a pause, so it may await nothing but the methods here.
"""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import UUID, uuid5

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import QuerySet

from agents.models.runs import Run, RunStatus
from agents.runs import records, traces
from agents.runs.privacy import KeyedVault, Scrubber, Vault
from agents.runs.prompts import clip
from agents.runs.schemas import RunResult
from agents.tools import policy
from agents.tools.contract import AgentCaller, ChatReply, Grant, OutcomeUnknown
from flows.engine import family
from flows.graph.rails import RailExceeded
from flows.models import Execution
from flows.nodes.contract import Ask, CallError, Child, Fatal, NodeError, Step, notes_of_call
from flows.nodes.model_calls import StepModelCalls
from knowledge.selection import Selection
from qadra.core import db, deadlines, eventloop, jsonvalues
from qadra.core.actors import Actor
from qadra.core.errors import QadraError
from qadra.llm.completion import ChatMessage, Prompt
from qadra.llm.replies import without_reasoning

log = logging.getLogger(__name__)

MAX_TRACED_CHARACTERS = 4_000
CANCEL_POLL_SECONDS = 1.0
CHILD_TIME_SHARE = 0.7
"""The share of a run's time limit that a child gets. One that hangs must leave its parent enough to conclude."""

TIMED_OUT, NOT_A_MEMBER = "run_timeout", "not_a_member"
RUN_STOPPED = (TIMED_OUT, NOT_A_MEMBER, traces.CANCELLED)
"""The codes of the errors that end a run, and that an agent must not tell its model and go on from."""

ENGINE_ERRORS = (Fatal, RailExceeded, OperationalError, InterfaceError)
"""The errors that no call records, and that an agent must pass on."""

AgentFunction = Callable[["RunContext"], Awaitable[None]]
"""An agent's code. It fills in `context.result`, which is kept even if the agent then fails."""


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """What an agent is asked. A direct run stores it, so a field may be added, with a default, and none changed."""

    agent: str
    question: str
    connection: str | None = None
    history: Sequence[ChatMessage] = ()
    model: str | None = None
    grant: Grant | None = None
    reply: ChatReply | None = None
    selection: Selection = field(default_factory=Selection)
    based_on: str | None = None


class RunContext:
    def __init__(self, step: Step, request: RunRequest, vault: Vault, parent: "RunContext | None" = None) -> None:
        self.step, self.request, self.vault, self.parent = step, request, vault, parent
        self.question, self.scrub, self.result = request.question, Scrubber(request.question), RunResult()
        self.output: Any = None
        """The answer as a value that fits an Agent node's `output_schema`."""
        self.is_direct = isinstance(vault, KeyedVault)
        """Whether the agent was asked outside any flow, so that nothing stored may show the question."""
        self.errors: list[QadraError] = []
        """The errors of its calls. Raise from one, and the next attempt makes that call again."""
        self.models = StepModelCalls(step)
        """Use it only in the work of `call_with_model`."""
        self._prefix = f"{request.agent}/" if parent else ""
        self.id: UUID = step.context.execution_id
        if parent or not self.is_direct:
            self.id = uuid5(self.id, f"{step.node_id}/{step.visit}/{step.attempt}/{self._prefix}")
        self._run_ids = (self.id, *([parent.id] if parent else []))
        self._seconds = settings.QADRA_AGENT_SECONDS * (CHILD_TIME_SHARE if parent else 1)
        # A run that is a whole execution is cancelled with it. Any other has only its row to say so.
        self._is_polled, self._next_cancel_poll = self.id != step.context.execution_id, 0.0
        self._caller: AgentCaller | None = None

    def caller(self) -> AgentCaller:
        """Return who makes a tool call now. This reads the database, so call it within a call's work, off the loop."""
        execution, request = self.step.context, self.request
        self._caller = AgentCaller(
            actor=self._current_actor(),
            current_actor=self._current_actor,
            agent=request.agent,
            execution_id=None if self.is_direct else execution.execution_id,
            granted=None if self.is_direct else request.connection,
            run_id=self.id,
            journal_id=execution.execution_id,
            subject_ids=(execution.root_id, *self._run_ids),
            grant=request.grant,
            reply=request.reply,
            selection=request.selection,
            based_on=request.based_on,
        )
        return self._caller

    def withdraw_if_cancelled(self) -> None:
        """End a wait as it opens, if the run's cancel came just too early to find it. Call this in its transaction."""
        if self._is_polled and self._cancelled_runs().exists():
            execution = Execution.objects.get(pk=self.step.context.execution_id)

            async def withdraw() -> None:
                await db.off_loop(family.end_waiting_calls)(execution, self.step.node_id, prefix=self._prefix)

            transaction.on_commit(lambda: eventloop.submit(withdraw()))

    def _current_actor(self) -> Actor:
        with suppress(NodeError):
            if actor := self._caller.actor.with_current_roles() if self._caller else self.step.context.actor():
                return actor
        raise QadraError("whoever asked is no longer a member of the tenant", code=NOT_A_MEMBER)

    def _cancelled_runs(self) -> QuerySet[Run]:
        return Run.objects.filter(pk__in=self._run_ids, status=RunStatus.CANCELLED)

    async def call(
        self,
        key: str,
        work: Callable[[], Awaitable[Any]],
        *,
        step: dict[str, Any] | None = None,
        output: Callable[[Any], Any] = lambda result: result,
        depends_on: str | None = None,
        is_timed: bool = True,
        risky: bool = False,
    ) -> Any:
        """Make a recorded call. `step` describes it for the trace, as `traces` says, and `output` its result."""
        about = {**(step or {"hidden": True}), **({"agent": self.request.agent} if self.parent else {})}
        is_private, summary = about.get("private", False), None

        async def sealed_work() -> Any:
            nonlocal summary
            if isinstance(result := await self._guarded(work, is_timed=is_timed, risky=risky), Ask | Child):
                return result
            summary = None if about.get("hidden") else self._shown(output(result), is_private=is_private)
            return self.vault.seal(result)

        for name in about.keys() & {"tool", "target", "input"}:
            about[name] = self._shown(about[name], is_private=is_private and name == "input")
        try:
            stored = await self.step.call(
                self._prefix + key,
                sealed_work,
                about={name: value for name, value in about.items() if value is not None},
                summarise=lambda _: summary,
                risky=risky,
                depends_on=[self._prefix + depends_on] if depends_on else (),
            )
        except CallError as error:
            error.message = self.vault.open(error.details) if error.details else error.message
            self.errors.append(error)
            raise
        return self.vault.open(stored)

    async def look_up(self, key: str, read: Callable[[AgentCaller], Any]) -> Any:
        """Read from the database, as a recorded call that is no step of the trace."""
        return await self.call(key, db.off_loop(lambda: read(self.caller())))

    async def call_with_model(
        self,
        key: str,
        name: str,
        work: Callable[[], Awaitable[Any]],
        *,
        note: str | None = None,
        output: Callable[[Any], Any] = lambda result: result,
    ) -> Any:
        """Make a recorded call whose work uses `models`, as the step `name` of the trace, once the budget allows it."""
        await self.models.wait_for_budget(
            self._prefix + key, is_cancelled=lambda: self._cancelled_runs().exists(), on_open=self.withdraw_if_cancelled
        )

        async def noted_work() -> Any:
            result = await work()
            notes_of_call.get().extend(map(self.scrub, self.models.latest_notes))
            return result

        step = {"name": name, "kind": "model", "private": True, "note": note}
        async with self.models.recording_meanwhile():
            return await self.call(key, noted_work, step=step, output=output)

    async def call_model(
        self, name: str, instructions: str, text: str, *, key: str | None = None, stream: bool = False
    ) -> str:
        """Call the model for plain text, as one step of the trace. With `stream`, the asker sees it as it comes."""
        prompt = Prompt(text=text, system=instructions, earlier=self.request.history, model=self.request.model)

        async def work() -> str:
            if reply := without_reasoning(
                await self.models.complete(prompt, stream=stream and not self.parent)
            ).strip():
                return reply
            raise QadraError("the model's reply is empty", code="empty_reply")

        if self.result.columns or self.result.sources or self.result.findings:  # which a cancel must not lose
            self.step.on_commit(partial(records.keep_outcome, self.id, self.outcome()))
        return await self.call_with_model(key or name, name, work)

    async def call_tool(
        self,
        name: str,
        tool: str,
        target: str | None = None,
        arguments: Any = None,
        *,
        key: str | None = None,
        private: bool = False,
    ) -> Any:
        """Call a tool through the policy. Set `private` where its arguments may repeat the question."""
        step = {"name": name, "kind": "tool", "tool": tool, "target": target, "input": arguments, "private": private}
        key = key or name
        return await self.call(key, lambda: self.use_tool(key, tool, target, arguments), step=step)

    async def use_tool(self, key: str, tool: str, target: str | None, arguments: Any) -> Any:
        """Be the work of the recorded call `key`, which calls a tool."""
        caller = self._caller or await db.off_loop(self.caller)()  # whose roles the policy reads again
        idempotency_key = self.idempotency_key(key, tool, target, arguments)
        return await policy.call(caller, tool, target, arguments, idempotency_key=idempotency_key)

    def idempotency_key(self, key: str, *request: Any) -> UUID:
        """Return a call's idempotency key. Its request is a part of it, since a turn that is made again may differ."""
        return self.step.idempotency_key_for(f"{self._prefix}{key} {jsonvalues.dumps(request)}")

    def outcome(self) -> dict[str, Any]:
        """Return the result to store. Approvals and executions are left out, since the journal has them all."""
        return self.scrub.outcome(self.result.model_dump(mode="json", exclude={"approvals", "executions"}))

    def to_repeat(self, *keys: str) -> ExceptionGroup[QadraError]:
        """Return a cause to raise from, so that the next attempt makes these calls again, and those that failed."""
        repeated = [CallError("its result led nowhere") for _ in keys]
        for error, key in zip(repeated, keys, strict=True):
            error.key = self._prefix + key
        return ExceptionGroup("the calls to make again", [*self.errors, *repeated])

    def unexpected(self, error: Exception) -> QadraError:
        """Log the exception that is being handled, without the question, and return the error to show for it."""
        log.error("the run %s failed:\n%s", self.id, self.scrub(traceback.format_exc()))
        return QadraError(f"it failed with {type(error).__name__}; the log has the cause", code="internal")

    def _shown(self, value: Any, *, is_private: bool) -> Any:
        """Scrub and then clip a value for viewers. Clipping first could leave half of the question in it."""
        if is_private and self.is_direct:
            return None
        shown = value if is_private else self.scrub(value)
        text = shown if isinstance(shown, str) else jsonvalues.dumps(shown)
        return shown if len(text) <= MAX_TRACED_CHARACTERS else clip(text, MAX_TRACED_CHARACTERS)

    async def _guarded(self, work: Callable[[], Awaitable[Any]], *, is_timed: bool, risky: bool) -> Any:
        """Run a call's work. Its error is recorded scrubbed, with the true words sealed beside it if they differ."""
        try:
            return await self._until_stopped(work, is_timed=is_timed)
        except ENGINE_ERRORS:
            raise
        except Exception as cause:
            error = cause if isinstance(cause, QadraError) else self.unexpected(cause)
            if risky and error.code == traces.CANCELLED:  # the run's next call notices the cancel too, and ends it
                error = OutcomeUnknown("its run was cancelled meanwhile, so its outcome is unknown")
            scrubbed = self.scrub(error.message)
            details = None if scrubbed == error.message else self.vault.seal(error.message)
            raise QadraError(scrubbed, code=error.code, details=details, retry_at=error.retry_at) from None

    async def _until_stopped(self, work: Callable[[], Awaitable[Any]], *, is_timed: bool) -> Any:
        """Run work until the run's time is up or it is cancelled. Either is the call's error, and so is replayed."""
        cancelled = QadraError("it was cancelled", code=traces.CANCELLED)
        if self._is_polled and await self._is_cancelled():
            raise cancelled
        try:
            async with deadlines.timeout(self._seconds - self.step.elapsed() if is_timed else None) as limit:
                watcher = asyncio.create_task(self._stop_when_cancelled(limit)) if self._is_polled else None
                return await work()
        except TimeoutError:
            if not limit.expired():
                raise
            if watcher and watcher.done():
                raise cancelled from None
            raise QadraError(f"it gave no answer within {self._seconds:g} s", code=TIMED_OUT) from None
        finally:
            if watcher:
                watcher.cancel()

    async def _stop_when_cancelled(self, limit: asyncio.Timeout) -> None:
        while True:
            await asyncio.sleep(max(self._next_cancel_poll - time.monotonic(), 0))
            with suppress(OperationalError, InterfaceError):
                if await self._is_cancelled():
                    break
        if not limit.expired():
            limit.reschedule(0)

    async def _is_cancelled(self) -> bool:
        if time.monotonic() >= self._next_cancel_poll:
            self._next_cancel_poll = time.monotonic() + CANCEL_POLL_SECONDS
            self._cancel_poll = asyncio.ensure_future(db.off_loop(self._cancelled_runs().exists)())
        return await asyncio.shield(self._cancel_poll)  # calls that run side by side share one query
