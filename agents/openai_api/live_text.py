"""Deciding which of a model's tokens may be sent before the reply is final. A chunk cannot be taken back."""

import re
from collections.abc import Sequence

from qadra.llm.replies import without_reasoning

MAX_COMPARED_CHARACTERS = 100
"""Text that matches this much of a longer stop sequence is held back, which bounds the work for each token."""

_NOT_FOUND = "NOT_FOUND"
_FIRST_WORD = re.compile(r"\W*(\w*)")
_UNFINISHED_TAG = re.compile(r"<[A-Za-z]*")
_POSSIBLE_CITATION = re.compile(r"(?<!\w)\[(?:\d{1,3}(?:, ?\d{1,3})*\]|[\d, ]*\Z)")


class LiveText:
    """The text of one stream. Each method that returns text expects it to be sent."""

    def __init__(self, stop: Sequence[str] = (), *, is_verbatim: bool = False) -> None:
        """With `is_verbatim`, the answer is exactly the tokens, as an LLM node's is. An agent tidies its answer."""
        self._stop, self._is_verbatim = [sequence for sequence in stop if sequence], is_verbatim
        self._written = self._sent = ""
        """What the model has written of the current turn, and what the client has of it."""
        self._has_sent_any = self._has_called_tools = False

    def add(self, token: str) -> None:
        self._written += token

    def restart_turn(self) -> None:
        """Expect the model to write its turn again. As far as it repeats what was sent, nothing is sent twice."""
        self._written = ""

    def end_model_text(self) -> None:
        """Drop the white space at the end of the model's text, as an agent does before it streams its own notes."""
        self._written = self._written.rstrip()

    def take(self) -> str:
        """Return the unsent text that no further token can change."""
        text = self._written if self._is_verbatim else self._settled()
        text = text[: min((_possible_start(text, sequence) for sequence in self._stop), default=None)]
        return "" if self._sent.startswith(text) else self._advance_to(text)

    def end_turn(self) -> str:
        """Return the rest of a turn that ended in a tool call. The next text will follow a blank line."""
        rest = self._advance_to(before_stop(without_reasoning(self._written).strip(), self._stop))
        self._written, self._sent, self._has_called_tools = "", "", True
        return rest

    def finish(self, reply: str) -> str:
        """Return the rest of the final reply, or all of it after a blank line if it does not continue what was sent."""
        return self._advance_to(reply)

    def _settled(self) -> str:
        """Return the start of the turn that an agent will keep as it is, if the turn proves to be its answer."""
        text = without_reasoning(self._written).strip()
        if _UNFINISHED_TAG.fullmatch(text):  # it may open a block of reasoning
            return ""
        if not self._has_called_tools:  # only an agent that has searched replaces NOT_FOUND, or corrects citations
            return text
        if _may_be_not_found(text):
            return ""
        return text[: citation.start()].rstrip() if (citation := _POSSIBLE_CITATION.search(text)) else text

    def _advance_to(self, text: str) -> str:
        if not text:
            return ""
        if self._sent and text.startswith(self._sent):
            unsent = text[len(self._sent) :]
        else:
            unsent = f"\n\n{text}" if self._has_sent_any else text
        self._sent, self._has_sent_any = text, True
        return unsent


def before_stop(text: str, stop: Sequence[str]) -> str:
    """Return the text up to its first stop sequence."""
    return text[: min((text.find(sequence) for sequence in stop if sequence and sequence in text), default=None)]


def _may_be_not_found(text: str) -> bool:
    first = _FIRST_WORD.match(text)
    assert first
    return _NOT_FOUND.startswith(first[1]) if first.end() == len(text) else first[1] == _NOT_FOUND


def _possible_start(text: str, sequence: str) -> int:
    """Return the first position at which the text has the sequence or ends in a start of it, or else its length."""
    sequence = sequence[:MAX_COMPARED_CHARACTERS]
    if sequence in text:
        return text.index(sequence)
    return len(text) - next(size for size in reversed(range(len(sequence))) if text.endswith(sequence[:size]))
