"""Turns with a model that may call tools. It runs on `eventloop`, and the caller decides what each call does."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from qadra.llm.completion import Listener, Prompt, model_name


@dataclass(frozen=True, kw_only=True)
class ToolSpec:
    """A tool as the model is told of it."""

    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class ToolRequest:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None if what the model wrote is not a JSON object."""


@dataclass(frozen=True, kw_only=True)
class ModelTurn:
    text: str
    calls: Sequence[ToolRequest]


@dataclass
class Dialogue:
    prompt: Prompt
    offers: Sequence[ToolSpec]
    exchanged: list[Any] = field(default_factory=list)
    """What followed the prompt, as pydantic-ai's messages: some providers want their own fields sent back."""

    async def turn(self, listener: Listener, results: Sequence[tuple[ToolRequest, str]] = ()) -> ModelTurn:
        """The model's next turn, given the result of each call that it made in its last."""
        name = model_name(self.prompt.model)
        calling = await asyncio.to_thread(import_module, "qadra.llm.tool_calling")
        return await calling.turn(name, self, results, listener)
