"""Cutting a text into passages, at the largest boundary that fits: a paragraph, a sentence or a word."""

from collections.abc import Iterator

PASSAGE_CHARACTERS, OVERLAP_CHARACTERS = 2000, 200
_WINDOW = 8 * PASSAGE_CHARACTERS
"""The splitter's time grows with the square of a line's length, so it is given this much at a time."""


def passages(text: str) -> Iterator[str]:
    from semantic_text_splitter import TextSplitter

    splitter, start = TextSplitter(PASSAGE_CHARACTERS, overlap=OVERLAP_CHARACTERS), 0
    while start < len(text):
        found, step = splitter.chunk_indices(text[start : start + _WINDOW]), _WINDOW
        if start + _WINDOW < len(text) and found and found[-1][0]:
            step = found.pop()[0]  # the window may have cut it short, so the next one starts with it
        yield from (passage for _, passage in found)
        start += step
