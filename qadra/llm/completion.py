"""What is sent to a model, and who hears of its reply."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from qadra.llm.usage import Usage

PDF = "application/pdf"


@dataclass(frozen=True)
class ChatMessage:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Attachment:
    """A picture or a PDF."""

    content: bytes
    media_type: str


@dataclass(frozen=True, kw_only=True)
class Prompt:
    text: str
    system: str = ""
    earlier: Sequence[ChatMessage] = ()
    attachments: Sequence[Attachment] = ()
    model: str | None = None
    """`NAME:MODEL` or `provider:name`; by default the tenant's."""
    temperature: float | None = None
    max_tokens: int | None = None
    keeps_cut_text: bool = False
    """Whether a text that was cut at the token limit is a reply, with a note, instead of a failure."""
    schema: dict[str, Any] | None = None
    """A JSON Schema that the server is asked to hold the reply to. The caller still checks the reply."""


class Listener(Protocol):
    has_streamed: bool
    """Whether viewers have been shown a part of a reply, so that no other reply can take its place."""
    limit_to_begin: asyncio.Timeout | None
    """The time limit that `begin` lifts."""

    def begin(self) -> None:
        """Learn that a server has begun its reply."""

    def stream(self, text: str) -> None:
        """Take a piece of the reply as it arrives."""

    def count(self, model: str, usage: Usage) -> None:
        """Record the tokens that a request used, whether or not it went on to succeed."""

    def note(self, text: str) -> None:
        """Take something that whoever reads the result should know."""
