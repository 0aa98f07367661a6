"""Telling an answer's citations, such as [1], from the footnotes and the lists that it quotes from its sources."""

import re
from collections.abc import Callable, Sequence

from agents.runs.schemas import CitedSource

# Code is matched so as to be skipped. Straight after a name, brackets are an index, as in `items[0]`.
_BRACKETS = re.compile(
    r"```.*?```|`[^`\n]*`|(?:(?P<space> )|(?<!\w))\[(?P<numbers>\d{1,3}(?:, ?\d{1,3})*)\]", re.DOTALL
)
_ANY_BRACKETS = re.compile(r"\[(?P<numbers>\d{1,3}(?:, ?\d{1,3})*)\]")
_WORD = re.compile(r"[^\W_]+")
_LEAD_CHARACTERS = 120


def with_plain_footnotes(passage: str) -> str:
    """Return a passage with [3] written as [note 3], so that a model neither cites it nor takes it for a passage."""
    return _replace(passage, _as_quotation)


def check(answer: str, sources: Sequence[CitedSource]) -> tuple[str, list[CitedSource]]:
    """Return an answer without citations of what was never retrieved, and the sources that it cites, or else all."""
    retrieved, cited = {source.number for source in sources}, set()

    def checked(brackets: re.Match[str]) -> str:
        if _is_quoted(brackets, sources):
            return _as_quotation(brackets)
        numbers = [number for number in _numbers(brackets) if number in retrieved]
        cited.update(numbers)
        return f"{brackets['space'] or ''}[{', '.join(map(str, numbers))}]" if numbers else ""

    answer = _replace(answer, checked)
    return answer, [source for source in sources if source.number in (cited or retrieved)]


def _replace(text: str, replacement: Callable[[re.Match[str]], str]) -> str:
    return _BRACKETS.sub(lambda found: replacement(found) if found["numbers"] else found[0], text)


def _as_quotation(brackets: re.Match[str]) -> str:
    """Return a footnote in words. Several numbers may be a list of values, and stay as they are."""
    return brackets[0] if "," in brackets[0] else brackets[0].replace("[", "[note ")


def _is_quoted(brackets: re.Match[str], sources: Sequence[CitedSource]) -> bool:
    """Return whether a source has these brackets after the same word, and none that they would cite has the phrase."""
    numbers, lead = _numbers(brackets), _words_before(brackets)
    if not lead or _follows_a_citation(brackets, sources):
        return False
    phrase = f" {' '.join(lead[-3:])} "
    if any(source.number in numbers and phrase in f" {' '.join(_words(source.text))} " for source in sources):
        return False
    others = (source.text for source in sources if [source.number] != numbers)
    marks = (mark for text in others for mark in _ANY_BRACKETS.finditer(text))
    return any(_numbers(mark) == numbers and _words_before(mark)[-1:] == lead[-1:] for mark in marks)


def _follows_a_citation(brackets: re.Match[str], sources: Sequence[CitedSource]) -> bool:
    """Return whether these brackets go on from others, as in [1][3], and no source has the two together."""
    before = re.search(r"\[[\d, ]+\]$", brackets.string[max(brackets.start() - _LEAD_CHARACTERS, 0) : brackets.start()])
    if before is None or brackets["space"]:
        return False
    return not any(before[0] + brackets[0] in source.text for source in sources)


def _numbers(brackets: re.Match[str]) -> list[int]:
    return [int(number) for number in brackets["numbers"].split(",")]


def _words_before(brackets: re.Match[str]) -> list[str]:
    return _words(brackets.string[max(brackets.start() - _LEAD_CHARACTERS, 0) : brackets.start()])


def _words(text: str) -> list[str]:
    return _WORD.findall(_ANY_BRACKETS.sub(" ", text).casefold())
