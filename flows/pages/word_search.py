"""Finding words in columns whatever their case and accents, as the search of executions does.

The inbox has no folded copy of its texts. So each letter of a word becomes the class of all that fold to the same,
which both databases match by themselves, in any locale.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any

from django.db.models import BooleanField, Expression, Func, Q, TextField

from flows.graph import search_text

_ALPHABETS = (range(0x41, 0x590), range(0x1E00, 0x2000))
"""Latin, Greek, Cyrillic and Armenian."""


def having_words(columns: Sequence[str | Expression], search: str) -> Q:
    """Return a filter for the rows that have each word of a search, in any of these columns."""
    text = _Joined(*columns)
    return Q(*(_Contains(text, _spellings(word)) for word in dict.fromkeys(search.split())))


def _spellings(word: str) -> set[tuple[str, ...]]:
    """Return the ways in which a word may be written. Each gives the characters that may stand at each place."""
    folded = search_text.spellings(word)
    plain = folded[0] if len(folded) == 1 else set()
    written = {word, unicodedata.normalize("NFD", word), *plain, *(each.replace("ss", "ß") for each in plain)}
    return {tuple(_variants().get(character, character) for character in each) for each in written}


@cache
def _variants() -> dict[str, str]:
    """Return, for each letter, all the letters that are the same to a search."""
    alike: defaultdict[str, str] = defaultdict(str)
    for letter in filter(str.isalpha, map(chr, chain(*_ALPHABETS))):
        alike[repr(search_text.spellings(letter))] += letter
    return {letter: letters for letters in alike.values() for letter in letters}


class _Joined(Func):
    """Columns with spaces between them. `Concat` would nest them too deeply for SQLite's parser."""

    template = "(COALESCE(%(expressions)s, ''))"
    arg_joiner = ", '') || ' ' || COALESCE("
    output_field = TextField()


class _Contains(Func):
    output_field = BooleanField()

    def __init__(self, text: Expression, spellings: set[tuple[str, ...]]) -> None:
        super().__init__(text)
        self.spellings = sorted(spellings)

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        text, parameters = compiler.compile(self.source_expressions[0])
        return f"({text} ~ %s)", [*parameters, "|".join(self._patterns(re.escape))]

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, tuple[Any, ...]]:
        # REGEXP would call into Python for each row, and wait there for every other thread.
        text, parameters = compiler.compile(self.source_expressions[0])
        patterns = self._patterns(lambda character: f"[{character}]" if character in "*?[" else character)
        tests = " OR ".join([f"{text} GLOB %s"] * len(patterns))
        return f"({tests})", tuple(each for pattern in patterns for each in (*parameters, f"*{pattern}*"))

    def _patterns(self, literal: Callable[[str], str]) -> list[str]:
        return ["".join(f"[{each}]" if len(each) > 1 else literal(each) for each in word) for word in self.spellings]
