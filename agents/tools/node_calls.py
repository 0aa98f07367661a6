"""A node's one call of a tool: made at once if its rule allows, and otherwise after an approval."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from agents.tools import policy
from agents.tools.contract import Caller, OutcomeUnknown
from agents.tools.permits import Permit
from flows.engine import events, journal
from flows.engine.call_history import CallHistory
from flows.models import Execution
from flows.nodes.contract import Ask, Done, Step
from qadra.connections import turns
from qadra.core import db
from qadra.core.errors import QadraError

_ASKED_BEFORE = "An earlier attempt of this call needed an approval."
_MAY_HAVE_HAPPENED = "An earlier try of this call has an unknown outcome. Check the target before you approve."


@dataclass(frozen=True, kw_only=True)
class NodeCall:
    step: Step
    caller: Caller
    tool: str
    target: str | None
    arguments: dict[str, Any]
    ask: Callable[[Permit], Ask]
    """Returns the question that asks for the approval. It may use the database."""
    finish: Callable[[Any], Done]
    """Turns the tool's result into the node's."""

    def start(self) -> Ask | Awaitable[Done | Ask]:
        """Return what the node's `run` returns. After an `Ask`, its `resume` uses `policy.call_approved`."""
        permit = self._check()
        if permit.needs_approval or self.step.attempt > 1:
            # What has been done in this visit counts for more than what the rule says by now.
            visit = journal.read_visit(self.step.context.execution_id, self.step.node_id, self.step.visit)
            if any(isinstance(event, events.NodeWaiting) for event in visit):
                return self.ask(replace(permit, asked_because=permit.asked_because or _ASKED_BEFORE))
            if permit.needs_approval and self.tool not in CallHistory.of(visit).calls:
                return self.ask(permit)
        return self._make(permit)

    async def _make(self, permit: Permit) -> Done | Ask:
        is_made_here = False

        async def call() -> Any:
            nonlocal is_made_here
            is_made_here = True
            request = (self.caller, self.tool, self.target, self.arguments)
            return await policy.call(*request, idempotency_key=self.step.idempotency_key)

        try:
            result = await (self._write(permit, call) if permit.writes else call())
        except QadraError as error:
            if error.code == policy.APPROVAL_REQUIRED:  # another branch has read something, or the rule has changed
                return await db.off_loop(lambda: self.ask(self._check()))()
            if error.code == OutcomeUnknown.code and not is_made_here and await db.off_loop(self._is_retried)():
                return await db.off_loop(self.ask)(replace(permit, asked_because=_MAY_HAVE_HAPPENED))
            raise
        return self.finish(result)

    async def _write(self, permit: Permit, call: Callable[[], Awaitable[Any]]) -> Any:
        """Make a call whose start is committed first, so that no crash and no further attempt repeats it."""
        if permit.connection:  # before the start, or a crash would leave every call in the queue unknown
            await turns.wait(permit.connection)
        with turns.holding(permit.connection):
            request = [self.target, self.arguments]
            return await self.step.call(self.tool, call, request=request, about={"hidden": True}, risky=True)

    def _check(self) -> Permit:
        return policy.check(self.caller, self.tool, self.target, self.arguments)

    def _is_retried(self) -> bool:
        """Return whether a person has retried or forked the execution, and so wants it to go on."""
        return Execution.objects.filter(pk=self.step.context.root_id).exclude(origin_kind="").exists()
