"""Finding the JSON in what a model wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any

_REASONING_END = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_REASONING_START = re.compile(r"\s*<(?:think|thinking|reasoning)>", re.IGNORECASE)
_OPENING = re.compile(r'\{\s*["}]|\[')
_DECODER = json.JSONDecoder(strict=False)  # models put raw newlines in strings
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[}\]])', re.DOTALL)
_MAX_TRIES = 200


def without_reasoning(reply: str) -> str:
    """Return what follows a reply's reasoning block, or nothing if the block never closes."""
    if reply.lstrip().startswith("{"):
        return reply
    answer = _REASONING_END.split(reply, maxsplit=1)[-1]
    return "" if _REASONING_START.match(answer) else answer.strip()


def json_values(reply: str) -> Iterator[Any]:
    """Yield the whole reply if it is JSON, or else its outermost objects and lists, fenced ones first."""
    answer = without_reasoning(reply)
    try:
        yield _DECODER.decode(answer)
    except (ValueError, RecursionError):
        for part in (*answer.split("```")[1::2], answer):
            yield from _embedded(part)


def _embedded(text: str) -> Iterator[Any]:
    position, is_mended = 0, False
    for _ in range(_MAX_TRIES):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            if not is_mended and text[error.pos : error.pos + 1] in (",", "}", "]"):  # Pythons differ on where
                text, is_mended = text[: opening.start()] + _without_trailing_commas(text[opening.start() :]), True
                continue
            # Going on from the fault means that a piece of a broken object is not taken for the whole.
            position = max(error.pos, opening.start() + 1)
        except (ValueError, RecursionError):
            return
        else:
            yield value


def _without_trailing_commas(text: str) -> str:
    return _STRING_OR_TRAILING_COMMA.sub(lambda found: found[1] or " ", text)
