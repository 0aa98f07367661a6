"""A node's one call of a tool: made at once if its rule allows, and otherwise after an approval."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from agents.tools import asking_again, policy
from agents.tools.contract import Caller, OutcomeUnknown
from agents.tools.permits import Permit
from flows.engine import events, journal
from flows.engine.call_history import CallHistory
from flows.nodes.contract import Ask, Done, Step
from qadra.connections import turns
from qadra.core import db
from qadra.core.errors import QadraError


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
                return self._ask(permit)
            if permit.needs_approval and self.tool not in CallHistory.of(visit).calls:
                return self._ask(permit)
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
                return await db.off_loop(lambda: self._ask(self._check()))()
            is_replayed_doubt = error.code == OutcomeUnknown.code and not is_made_here
            if is_replayed_doubt and await db.off_loop(asking_again.is_retried)(self.step):
                return await db.off_loop(self._ask)(permit, is_in_doubt=True)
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

    def _ask(self, permit: Permit, *, is_in_doubt: bool = False) -> Ask:
        return self.ask(asking_again.explained(self.step, permit, is_in_doubt=is_in_doubt))
