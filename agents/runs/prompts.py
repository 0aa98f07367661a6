"""Fitting evidence into a prompt."""

from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings


class Excerpt(NamedTuple):
    """A text, or its start and its end, with the length of the whole."""

    text: str
    length: int

    @classmethod
    def of(cls, text: str) -> "Excerpt":
        """Keep as much of a text as a prompt could show."""
        half = settings.QADRA_AGENT_CONTEXT_CHARACTERS // 2 + 1
        return cls(text if len(text) <= 2 * half else text[:half] + text[-half:], len(text))

    def clip(self, limit: int) -> str:
        """Cut the middle out of a long text, since a log's newest lines come last and a table's heading first."""
        text, limit = self.text, min(limit, len(self.text))
        if self.length <= limit:
            return text
        return f"{text[: limit // 2]}\n[{self.length - limit:,} characters left out]\n{text[len(text) - limit // 2 :]}"


def clip(text: str, limit: int) -> str:
    return Excerpt(text, len(text)).clip(limit)


def fit(parts: Sequence[str | Excerpt]) -> list[str]:
    """Clip the parts to the prompt's budget. Short ones stay whole, and long ones share what is left equally."""
    excerpts = [part if isinstance(part, Excerpt) else Excerpt(part, len(part)) for part in parts]
    budget, fitted = settings.QADRA_AGENT_CONTEXT_CHARACTERS, [""] * len(parts)
    for done, index in enumerate(sorted(range(len(parts)), key=lambda index: excerpts[index].length)):
        share = budget // (len(parts) - done)
        fitted[index] = excerpts[index].clip(share)
        budget -= min(share, excerpts[index].length)
    return fitted
