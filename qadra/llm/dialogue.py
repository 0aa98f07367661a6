"""Turns with a model that may call tools. It runs on `eventloop`, and the caller decides what each call does."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from qadra.llm.completion import Listener, Prompt, model_name


@dataclass(frozen=True, kw_only=True)
class ToolSpec:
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
    tools: Sequence[ToolSpec]
    history: list[Any] = field(default_factory=list)
    """The pydantic-ai messages that followed the prompt, kept whole since some providers want their fields back."""

    async def turn(self, listener: Listener, results: Sequence[tuple[ToolRequest, str]] = ()) -> ModelTurn:
        """Return the model's next turn, given the result of each tool call in its last."""
        name = model_name(self.prompt.model)
        calling = await asyncio.to_thread(import_module, "qadra.llm.tool_calling")
        return await calling.turn(name, self, results, listener)
