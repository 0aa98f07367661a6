"""Calling a tenant's models: finding the one that answers, and recording what it used. It runs on `eventloop`."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from qadra.core import db
from qadra.core.errors import QadraError
from qadra.llm import completion, dialogue, metering, resolution
from qadra.llm.completion import Prompt
from qadra.llm.dialogue import Exchange, ModelTurn, ToolSpec
from qadra.llm.metering import Spender
from qadra.llm.resolution import ResolvedModel
from qadra.llm.usage import Usage


class OverBudget(QadraError):
    code = "over_budget"
    status = 402


@dataclass
class _Listener:
    stream: Callable[[str], None]
    note: Callable[[str], object]
    usages: dict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))

    def count(self, model: str, usage: Usage) -> None:
        self.usages[model] += usage


class ModelCalls:
    """A series of calls on one account. Each model is looked up once, so keep one for no longer than a step."""

    def __init__(self, spender: Spender, *, retries: bool = True) -> None:
        """With `retries`, a call that a busy server turns away is made again after a short wait."""
        self._spender, self._retries = spender, retries
        self._resolved: dict[str | None, Sequence[ResolvedModel]] = {}
        self._is_within_budget = False
        self._notes: dict[str, None] = {}

    @property
    def notes(self) -> list[str]:
        """What whoever reads the result should know about the calls so far."""
        return list(self._notes)

    def require_budget(self) -> None:
        """Refuse a caller that cannot wait, if a budget is used up. This reads the database."""
        if budget := metering.meter.used_up(self._spender):
            raise OverBudget(budget.message)

    async def complete(self, prompt: Prompt, *, stream: bool = False) -> str:
        """Return the text of a model's reply."""
        async with self._calling(prompt, stream) as (models, listener):
            return await completion.complete(models, prompt, listener, retries=self._retries)

    async def next_turn(self, prompt: Prompt, tools: Sequence[ToolSpec], earlier: Sequence[Exchange]) -> ModelTurn:
        async with self._calling(prompt, stream=True) as (models, listener):
            return await dialogue.next_turn(models, prompt, tools, earlier, listener)

    def on_text(self, text: str) -> None:
        """Override this to take each piece of a streamed reply."""

    def on_usage(self, usage: Usage) -> None:
        """Override this to count what a call used, whether or not it succeeded."""

    @asynccontextmanager
    async def _calling(self, prompt: Prompt, stream: bool) -> AsyncIterator[tuple[Sequence[ResolvedModel], _Listener]]:
        listener = _Listener(self.on_text if stream else lambda text: None, self._notes.setdefault)
        if prompt.model not in self._resolved:
            self._resolved[prompt.model] = await db.off_loop(resolution.resolve)(self._spender.tenant_id, prompt.model)
        try:
            yield self._resolved[prompt.model], listener
        finally:
            if usages := {model: usage for model, usage in listener.usages.items() if usage}:
                self.on_usage(sum(usages.values(), Usage()))
                self._is_within_budget = await db.off_loop(metering.meter.record)(self._spender, usages)
