"""Searching for a question that leans on its conversation, as "And who approves it?" does. No model is asked."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from qadra.llm.completion import ChatMessage

MAX_EARLIER_QUESTIONS = 4
MAX_TURN_CHARACTERS = 300


def with_context(question: str, history: Sequence[ChatMessage]) -> str:
    """Return a question, the latest earlier ones and the last answer, in that order, since a long query is cut."""
    questions = [turn.content for turn in reversed(history) if turn.role == "user"][:MAX_EARLIER_QUESTIONS]
    answers = [turn.content for turn in history[-1:] if turn.role == "assistant"]
    return "\n".join([question, *(text[:MAX_TURN_CHARACTERS] for text in (*questions, *answers))])


def merge(*searches: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return every hit of these searches once, by the sum of its scores, so that what both found comes first."""
    hits, scores = {}, defaultdict[tuple[Any, str], float](float)
    for hit in (hit for search in searches for hit in search):
        key = hit["document_id"], hit["text"]
        hits[key] = hit
        scores[key] += hit["score"] or 0
    return [hits[key] for key in sorted(hits, key=lambda key: -scores[key])]
