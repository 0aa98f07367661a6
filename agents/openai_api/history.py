"""Splitting a request's messages into the question and the history that an agent or a flow is given."""

from collections.abc import Sequence

from django.conf import settings

from agents.asking import MAX_QUESTION_CHARACTERS
from agents.chat.history import MAX_MESSAGES
from agents.openai_api.schemas import RequestMessage
from agents.runs.prompts import clip
from qadra.core.errors import Invalid
from qadra.llm.completion import ChatMessage


def split(messages: Sequence[RequestMessage]) -> tuple[str, list[ChatMessage]]:
    """Return the user's last message, and the history: the instructions as one system message, then earlier turns."""
    turns = [message for message in messages if message.role in ("user", "assistant")]
    if not turns or turns[-1].role != "user" or not (question := turns[-1].content.strip()):
        problem = 'must end with a message that has the role "user" and is not blank'
        raise Invalid(f'"messages" {problem}', details={"messages": problem})
    system = (message.content for message in messages if message.role in ("system", "developer"))
    instructions = "\n\n".join(text for text in system if text.strip())
    _check_length(question, "the last message")
    _check_length(instructions, "the system and developer messages")
    history = [ChatMessage("system", instructions)] if instructions else []
    return question, history + _latest([turn for turn in turns[:-1] if turn.content.strip()])


def _check_length(text: str, what: str) -> None:
    if len(text) > MAX_QUESTION_CHARACTERS:
        problem = f"{what} may have {MAX_QUESTION_CHARACTERS:,} characters, not {len(text):,}"
        raise Invalid(problem, code="context_length_exceeded", details={"messages": problem})


def _latest(turns: Sequence[RequestMessage]) -> list[ChatMessage]:
    """Return the latest turns that fit the limits of a chat's history. The last two always do, clipped if need be."""
    kept: list[ChatMessage] = []
    room = budget = settings.QADRA_AGENT_CONTEXT_CHARACTERS
    for turn in reversed(turns[-MAX_MESSAGES:]):
        content = clip(turn.content, budget // 2)
        room -= len(content)
        if room < 0 and len(kept) >= 2:
            break
        kept.insert(0, ChatMessage("user" if turn.role == "user" else "assistant", content))
    is_cut_after_a_question = 0 < len(kept) < len(turns) and kept[0].role == "assistant"
    return kept[1:] if is_cut_after_a_question else kept  # some models insist that the user speaks first
