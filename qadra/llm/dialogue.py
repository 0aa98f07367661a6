"""Turns with a model that may call tools. The caller decides what each call does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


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
    message: Any
    """The whole response as pydantic-ai's JSON, since providers want its fields back, such as thinking signatures."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "ModelTurn":
        return cls(text=data["text"], calls=[ToolRequest(**call) for call in data["calls"]], message=data["message"])

    def as_json(self) -> dict[str, Any]:
        return {"text": self.text, "calls": [vars(call) for call in self.calls], "message": self.message}


@dataclass
class Exchange:
    """An earlier turn of the model, and the result of each of its calls."""

    turn: ModelTurn
    results: list[str]
    messages: list[Any] | None = None
    """The exchange as pydantic-ai's messages, kept for later turns. Clear it when `results` change."""
