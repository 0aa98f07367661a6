"""Splitting prose into sentences. Rules do it and not a model, which could leave a claim out."""

import re

_MARKER = re.compile(r"\s*(?:#{1,6}|[-*•>]|\d{1,3}[.)])\s+")
_SHORT_HEADING = re.compile(r"#{1,6}( +[^\d\s]+){1,2} *|[^\d\s]+:")
_END = re.compile(r"[.!?][\"'\u201d\u2019)\]*]{0,3} |[\u3002\uff01\uff1f]")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|St|No|Fig|vs|approx|al|cf)\. $")


def split(text: str) -> list[str]:
    return [sentence for block in _blocks(text) for sentence in _in_block(block) if re.search(r"\w", sentence)]


def claims_in(text: str) -> list[str]:
    """Return a text's distinct sentences, without short headings, which state nothing."""
    kept = (line for line in text.splitlines() if not _SHORT_HEADING.fullmatch(line.strip()))
    return list(dict.fromkeys(split("\n".join(kept))))


def _blocks(text: str) -> list[str]:
    """Split a text into blocks. A line that starts in lower case continues the one before, as wrapped text does."""
    blocks: list[list[str]] = [[]]
    for line in text.splitlines():
        marker = _MARKER.match(line)
        if marker or not line.lstrip()[:1].islower():
            blocks.append([])
        blocks[-1] += line[marker.end() if marker else 0 :].split()
    return [" ".join(block) for block in blocks]


def _in_block(block: str) -> list[str]:
    sentences, start = [], 0
    for found in _END.finditer(block):
        end = found.end()
        if not (block[end : end + 1].islower() or _ABBREVIATION.search(block, max(start, end - 12), end)):
            sentences.append(block[start:end].strip())
            start = end
    return [*sentences, block[start:].strip()]
