"""Fitting evidence into a prompt."""

from collections.abc import Sequence

from django.conf import settings


def clip(text: str, limit: int) -> str:
    """Cut the middle out of a long text, since a log's newest lines come last and a table's heading first."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[len(text) - limit // 2 :]}"


def fit(parts: Sequence[str]) -> list[str]:
    """Clip the parts to the prompt's budget. Short ones stay whole, and long ones share what is left equally."""
    budget, fitted = settings.QADRA_AGENT_CONTEXT_CHARACTERS, list(parts)
    for done, index in enumerate(sorted(range(len(parts)), key=lambda index: len(parts[index]))):
        share = budget // (len(parts) - done)
        fitted[index] = clip(parts[index], share)
        budget -= min(share, len(parts[index]))
    return fitted
