"""One streamed call to a language model. It runs on `eventloop`."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, Protocol

from django.conf import settings

from qadra.core.errors import Invalid, did_you_mean
from qadra.llm.usage import Usage

PROVIDERS = ("anthropic", "ollama", "openai", "openai-chat", "openai-responses")

_imported: dict[str, ModuleType] = {}


@dataclass(frozen=True)
class ChatMessage:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Picture:
    content: bytes
    media_type: str


@dataclass(frozen=True, kw_only=True)
class Prompt:
    text: str
    system: str = ""
    earlier: Sequence[ChatMessage] = ()
    pictures: Sequence[Picture] = ()
    model: str | None = None
    """`provider:name`; by default QADRA_MODEL."""
    temperature: float | None = None
    max_tokens: int | None = None
    schema: dict[str, Any] | None = None
    """A JSON Schema that the server is asked to hold the reply to. The caller still checks the reply."""


class Listener(Protocol):
    @property
    def stream(self) -> Callable[[str], None]:
        """The callback that takes each piece of the reply as it arrives."""

    def count(self, model: str, usage: Usage) -> None:
        """Record the tokens that a call used, whether or not it went on to succeed."""


async def complete(models: Any, prompt: Prompt, listener: Listener, *, retries: bool = True) -> str:
    """Send a prompt, and return the text of the model's reply."""
    name, providers = models[0].name, await imported("qadra.llm.providers")
    return await providers.request(await providers.load(name), prompt, listener)


def preload() -> None:
    """Import pydantic-ai and the SDK of the installation's model, if it has one."""
    if settings.QADRA_MODEL:
        import_module("qadra.llm.tool_calling")
        sdk = "anthropic" if settings.QADRA_MODEL.startswith("anthropic:") else "openai"
        import_module(f"pydantic_ai.models.{sdk}")


async def imported(name: str) -> Any:
    """Return a module that needs pydantic-ai. That takes seconds to import, which must not stall the loop's calls."""
    if name not in _imported:
        _imported[name] = await asyncio.to_thread(import_module, name)
    return _imported[name]


def model_name(chosen: str | None) -> str:
    """Return the chosen model, or else QADRA_MODEL. Raise `Invalid` unless it names a known provider."""
    name = chosen or settings.QADRA_MODEL
    if not name:
        raise Invalid(
            "no model is configured: set QADRA_MODEL to provider:name, such as ollama:llama3.2, "
            "and that provider's key or base URL",
            code="no_model",
        )
    provider, _, model = name.partition(":")
    if not model or provider not in PROVIDERS:
        raise Invalid(
            f'the model "{name}" must be provider:name, with one of the providers {", ".join(PROVIDERS)}'
            + did_you_mean(provider, PROVIDERS)
        )
    return name
