"""Turning text into the terms that are indexed. Both databases index the same terms, so that they rank alike."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import pairwise

MAX_TERM_CHARACTERS = 64
MAX_QUERY_TERMS = 64

# Thai, Lao, kana, Han and Hangul. No space need end a word there, so every pair of characters is a term.
_UNSPACED = "\u0e00-\u0eff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # \w lacks the vowel signs of Indic scripts
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:[-_.]{_LETTER}+)*)((?:\+\+|#)(?!\w))?")
_JOINS = re.compile("[-_.]")
_ACCENTS = re.compile("[\u0300-\u036f\u00ad\u064b-\u0652]")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")  # in a saved log, they would stick to the next word
_RAISED_APART = re.compile(r"(?=[¹²³⁰⁴-⁹])(?:(?<=\d)|(?<=[^\W¹²³⁰⁴-⁹]{3}))")
"""Before a footnote's mark or a power, as in rent¹ and 10⁶, which would else become rent1 and 106. km² is a word."""
_POSSESSIVE = re.compile("['\u2019]s\\b")
_STOP_WORDS = frozenset(
    "a about an and are as at be been but by can did do does for from had has have how i if in into is it its me my no "  # noqa: SIM905
    "not of on or our so such than that the their then there these they this to was we were what when where which who "
    "why will with would you your".split()
)


def of_text(text: str) -> list[str]:
    return list(_terms(text, is_query=False))


def of_query(query: str) -> list[str]:
    """Return a query's distinct terms. The commonest English words count only in a query that has no others."""
    terms = list(_terms(query, is_query=True, without=_STOP_WORDS)) or list(_terms(query, is_query=True))
    return list(dict.fromkeys(terms))[:MAX_QUERY_TERMS]


def places(text: str, terms: set[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each word of a text that gives one of these terms, in order."""
    for token in _TOKEN.finditer(text) if terms else ():
        if token[1]:
            for start in range(*token.span()):
                pair = text[start : min(start + 2, token.end())]
                if found := next((part for part in (pair, pair[0]) if fold(part) in terms), None):
                    yield start, start + len(found)
        elif not terms.isdisjoint(of_text(token[0])):
            yield token.span()


def fold(text: str) -> str:
    """Normalise a text, so that two spellings that differ only in case, width or spacing become equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _terms(text: str, *, is_query: bool, without: frozenset[str] = frozenset()) -> Iterator[str]:
    text = text if text.isascii() else _RAISED_APART.sub(" ", text)
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", fold(_COLOURS.sub("", text)))))
    for unspaced, word, suffix in _TOKEN.findall(_POSSESSIVE.sub("", plain)):
        if unspaced:
            yield from map("".join, pairwise(unspaced))
            if not is_query or len(unspaced) == 1:
                yield from unspaced
            continue
        parts = _JOINS.split(word)
        yield from (_stem(part[:MAX_TERM_CHARACTERS]) for part in parts if part not in without)
        # A code is a term as a whole too, however it is joined: ERR_4021, err-4021, 2.10.1, C++.
        if suffix or (len(parts) > 1 and ("_" in word or any(map(str.isdigit, word)))):
            yield (word.replace("-", "").replace("_", "") + suffix)[:MAX_TERM_CHARACTERS]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return _stemmer()(word) if word.isalpha() else word


@cache
def _stemmer() -> Callable[[str], str]:
    from py_rust_stemmers import SnowballStemmer

    return SnowballStemmer("english").stem_word
