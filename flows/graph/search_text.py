"""The text by which an execution is found, and the words of a search. Both are folded in the same way."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from flows.graph.titles import file_name
from qadra.core.jsonvalues import clean_text

MAX_LENGTH = 2000
MAX_VALUES = 1000
SHORT_VALUE = 100
"""Values up to this length go first, so that a long description cannot crowd out an id or a name."""

_ACCENTS = re.compile("[\u0300-\u036f]")
_GROUPED_NUMBER = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d*)?")


def of(title: str, input: Mapping[str, Any]) -> str:
    """Return the distinct words of a title and of an input's values, as far as they fit. Migrations import this."""
    words: dict[str, None] = {}
    room = MAX_LENGTH
    for value in [title, *sorted(_values(input), key=lambda text: len(text) > SHORT_VALUE)]:
        for word in _fold(value[: 2 * MAX_LENGTH]).split():
            if word not in words:
                words[word] = None
                room -= len(word) + 1
        if room <= 0:
            break
    return " ".join(words)[:MAX_LENGTH]


def spellings(search: str) -> list[set[str]]:
    """Return, for each word of a search, the spellings of which a text must contain one. 1,250 is also 1250."""
    words = dict.fromkeys(_fold(search).split())
    return [{word, word.replace(",", "")} if _GROUPED_NUMBER.fullmatch(word) else {word} for word in words]


def _fold(text: str) -> str:
    """Return text without case, accents or compatibility forms. Databases differ in how they would do this."""
    text = clean_text(text)
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))


def _values(input: Mapping[str, Any]) -> Iterator[str]:
    """Yield an input's texts, numbers and names of files, the outermost first."""
    containers, left = deque[Any]([input.values()]), MAX_VALUES
    while containers and left:
        for value in islice(containers.popleft(), left):
            left -= 1
            if isinstance(value, str):
                yield value
            elif isinstance(value, float):  # 12.50 contains 12.5, so an amount is found either way
                yield f"{value:.2f}" if round(value, 2) == value and abs(value) < 1e15 else str(value)
            elif isinstance(value, int) and not isinstance(value, bool):
                yield str(value)
            elif name := file_name(value):
                yield name
            elif isinstance(value, dict | list):
                containers.append(value.values() if isinstance(value, dict) else value)
