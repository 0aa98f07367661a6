"""Calling a tenant's models: finding the one that answers, and recording what it used. It runs on `eventloop`."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qadra.core import db
from qadra.core.errors import QadraError
from qadra.llm import attempts, loading, metering, resolution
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
    on_text: Callable[[str], None] | None
    notes: list[str] = field(default_factory=list)
    usages: dict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    has_streamed: bool = False
    limit_to_begin: asyncio.Timeout | None = None

    def begin(self) -> None:
        if self.limit_to_begin and not self.limit_to_begin.expired():
            self.limit_to_begin.reschedule(None)

    def stream(self, text: str) -> None:
        if self.on_text:
            self.has_streamed = True
            self.on_text(text)

    def count(self, model: str, usage: Usage) -> None:
        self.usages[model] += usage

    def note(self, text: str) -> None:
        self.notes.append(text)


class ModelCalls:
    """A series of calls on one account. Each model is looked up once, so keep one for no longer than a step."""

    def __init__(self, spender: Spender, *, retries: bool = True) -> None:
        """With `retries`, a call that a busy server turns away is made again after a short wait."""
        self._spender, self._retries = spender, retries
        self._resolved: dict[str | None, Sequence[ResolvedModel]] = {}
        self._is_within_budget = False
        self._recordings: list[asyncio.Future[None]] | None = None
        self._notes: dict[str, None] = {}
        self.latest_notes: Sequence[str] = ()
        """Those of `notes` that the last call gave."""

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
        return await self._call(prompt, "qadra.llm.streaming", "complete", stream=stream)

    async def next_turn(self, prompt: Prompt, tools: Sequence[ToolSpec], earlier: Sequence[Exchange]) -> ModelTurn:
        return await self._call(
            prompt, "qadra.llm.tool_calling", "next_turn", stream=True, tools=tools, earlier=earlier
        )

    @asynccontextmanager
    async def recording_meanwhile(self) -> AsyncIterator[None]:
        """Let the block go on from a reply while its spend is being recorded. Its end waits for that."""
        recordings: list[asyncio.Future[None]] = []
        self._recordings = recordings
        try:
            yield
        finally:
            self._recordings = None
            for recording in recordings:
                await asyncio.shield(recording)

    def on_text(self, text: str) -> None:
        """Override this to take each piece of a streamed reply."""

    def on_usage(self, usage: Usage) -> None:
        """Override this to count what a call used, whether or not it succeeded."""

    async def _call(self, prompt: Prompt, module: str, function: str, *, stream: bool, **more: Any) -> Any:
        listener = _Listener(self.on_text if stream else None)
        if prompt.model not in self._resolved:
            self._resolved[prompt.model] = await db.off_loop(resolution.resolve)(self._spender.tenant_id, prompt.model)
        request = partial(getattr(await loading.imported(module), function), prompt=prompt, listener=listener, **more)
        try:
            return await attempts.first_answer(self._resolved[prompt.model], request, listener, retries=self._retries)
        finally:
            self.latest_notes = listener.notes
            self._notes |= dict.fromkeys(listener.notes)
            if usages := {model: usage for model, usage in listener.usages.items() if usage}:
                self.on_usage(sum(usages.values(), Usage()))
                if self._recordings is None:
                    await self._record(usages)
                else:
                    self._recordings.append(asyncio.ensure_future(self._record(usages)))

    async def _record(self, usages: dict[str, Usage]) -> None:
        self._is_within_budget = await db.off_loop(metering.meter.record)(self._spender, usages)
