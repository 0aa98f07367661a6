"""The lines of a passage that match a query, with the matching words marked."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from knowledge.index import words

MAX_LINES = 3
LINE_CHARACTERS, LEAD_CHARACTERS = 240, 80
"""A longer line is cut to about the first of these, starting at most the second before a match."""

_SENTENCE_BREAK = re.compile(r"(?<=[.!?]) +(?=[^a-z])|(?<=[\u3002\uff01\uff1f])")


class Piece(NamedTuple):
    text: str
    is_match: bool = False


def marked(text: str, query: str) -> list[Piece]:
    """Return a text in pieces, of which the words that a keyword search for the query would match are marked."""
    pieces, position = [], 0
    for start, end in _spans(text, set(words.of_query(query))):
        pieces += [Piece(text[position:start]), Piece(text[start:end], is_match=True)]
        position = end
    return [*pieces, Piece(text[position:])]


def best_lines(text: str, query: str) -> list[list[Piece]]:
    """Return the few lines that hold the most of a query's words, in their order. If none holds any, the first few."""
    wanted, lines = set(words.of_query(query)), list(_lines(text))
    found = [wanted.intersection(words.of_text(line)) for line in lines]
    chosen: list[int] = []
    left = [number for number, terms in enumerate(found) if terms]
    while left and len(chosen) < MAX_LINES:
        missing = wanted.difference(*(found[number] for number in chosen))
        chosen.append(max(left, key=lambda number: (len(found[number] & missing), len(found[number]))))
        left.remove(chosen[-1])
    headers = {_header_of(lines, number) for number in chosen}
    shown = [lines[number] for number in sorted(headers.union(chosen))] or lines[:MAX_LINES]
    return [marked(_shortened(line, wanted), query) for line in shown]


def _header_of(lines: list[str], number: int) -> int:
    """Return the first line of the table that this line is a row of, or else the line itself."""
    while number and lines[number].startswith("|") and lines[number - 1].startswith("|"):
        number -= 1
    return number


def _lines(text: str) -> Iterator[str]:
    """Yield a text's lines, and the sentences of a long one."""
    for line in text.splitlines():
        parts = _SENTENCE_BREAK.split(line) if len(line) > LINE_CHARACTERS and not line.startswith("|") else [line]
        yield from (part.strip() for part in parts if any(map(str.isalnum, part)))


def _shortened(line: str, wanted: set[str]) -> str:
    if len(line) <= LINE_CHARACTERS:
        return line
    first = next((start for start, _ in _spans(line, wanted)), 0)
    start = max(0, min(first - LEAD_CHARACTERS, len(line) - LINE_CHARACTERS))
    start = (line.find(" ", start, first) + 1 or start) if start else 0
    end = line.rfind(" ", first + LEAD_CHARACTERS, start + LINE_CHARACTERS)
    end = start + LINE_CHARACTERS if end < 0 or start + LINE_CHARACTERS >= len(line) else end
    return f"{'… ' if start else ''}{line[start:end]}{' …' if end < len(line) else ''}"


def _spans(text: str, wanted: set[str]) -> list[tuple[int, int]]:
    """Return where the wanted terms are in a text. Those that touch or overlap are joined."""
    joined: list[tuple[int, int]] = []
    for start, end in words.places(text, wanted):
        if joined and start <= joined[-1][1]:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
