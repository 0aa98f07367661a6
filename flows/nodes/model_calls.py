"""A step's calls to models. They stream to its viewers, count on it, and wait while a budget is used up."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

from flows.nodes import outgoing, shown_requests
from flows.nodes.contract import Ask, Step
from qadra.core import db, jsonvalues
from qadra.core.actors import ADMIN
from qadra.llm import metering
from qadra.llm.calls import ModelCalls
from qadra.llm.completion import Prompt
from qadra.llm.dialogue import Exchange, ModelTurn, ToolSpec
from qadra.llm.metering import Spender
from qadra.llm.usage import Usage


class StepModelCalls(ModelCalls):
    """The model calls of one run of a step's coroutine. Await `wait_for_budget` before each."""

    def __init__(self, step: Step, *, retries: bool = True) -> None:
        context = step.context
        spender = Spender(tenant_id=context.tenant_id, user_id=context.user_id, execution_id=context.execution_id)
        super().__init__(spender, retries=retries)
        self._step = step

    async def wait_for_budget(
        self,
        key: str = "model",
        *,
        is_cancelled: Callable[[], bool] = lambda: False,
        on_open: Callable[[], object] = lambda: None,
    ) -> None:
        """Pause the step while a budget is used up, unless the recorded call `key`, which comes next, only replays.

        Each wait is a recorded call, so do not await this within one. A caller that can be cancelled apart from its
        execution gives `is_cancelled`, and `on_open` for the transaction that opens a wait. Both may use the database.
        """
        for number in count(1):
            if self._is_within_budget or self._step.replays(key):
                return
            if not self._step.replays(wait_key := f"{key}/budget-{number}"):
                budget = await db.off_loop(metering.meter.used_up)(self._spender)
                if budget is None or await db.off_loop(is_cancelled)():
                    return
                ask = partial(Ask, kind="budget", prompt=budget.message, role=ADMIN, expires_at=budget.renews_at)
                await self._step.call(wait_key, partial(ask, on_open=lambda _: on_open()), about={"hidden": True})

    async def complete(self, prompt: Prompt, *, stream: bool = False) -> str:
        outgoing.show(outgoing.Outgoing(kind="model", contents=partial(shown_requests.of_model, prompt)))
        return await super().complete(prompt, stream=stream)

    async def next_turn(self, prompt: Prompt, tools: Sequence[ToolSpec], earlier: Sequence[Exchange]) -> ModelTurn:
        contents = partial(shown_requests.of_model, prompt, tools, earlier)
        outgoing.show(outgoing.Outgoing(kind="model", contents=contents))
        return await super().next_turn(prompt, tools, earlier)

    def on_text(self, text: str) -> None:
        self._step.stream(jsonvalues.clean_text(text))

    def on_usage(self, usage: Usage) -> None:
        self._step.count(usage)
