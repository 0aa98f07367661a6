"""Matching regular expressions that members or outside servers wrote, without stalling the process.

The linear matcher never backtracks, but it holds the GIL and cannot be interrupted, so it gets only short work. The
rest goes to the `regex` package, which releases the GIL and takes a timeout.
"""

import re
from contextlib import suppress
from functools import lru_cache

import regex
from pydantic_core import SchemaError, SchemaValidator, core_schema

MAX_LINEAR_WORK = 10_000_000
"""The most that a pattern's size times a text's length may be, for the linear matcher."""
MAX_SIZE = 100_000
"""The most characters and classes that a pattern may have, with its obligatory repeats written out."""

_MISREAD = re.compile(r"\\[<>]|&&|~~|--")  # plain characters to JSON Schema, but operators to the linear matcher
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{(?=\d|,\d)(\d{0,20}),?(\d{0,20})\}|.", re.DOTALL)


class TooLarge(Exception):
    """A pattern is larger than `MAX_SIZE`."""


def is_linear(pattern: str) -> bool:
    """Return whether a pattern can be matched in linear time. One that looks around or refers back cannot."""
    return _linear_matcher(pattern) is not None


def matches(pattern: str, text: str, *, seconds: float) -> bool:
    """Return whether a pattern matches anywhere in a text. Raise `TimeoutError` if that takes longer than `seconds`."""
    least, most = _sizes(pattern)
    if least > MAX_SIZE:
        raise TooLarge
    if not _MISREAD.search(pattern) and (matcher := _linear_matcher(pattern)):
        if most * len(text) <= MAX_LINEAR_WORK:
            return matcher.isinstance_python(text)
        pattern = _ending_strictly(pattern)
    return bool(regex.search(pattern, text, timeout=max(seconds, 0), concurrent=True))


@lru_cache(maxsize=256)
def _linear_matcher(pattern: str) -> SchemaValidator | None:
    with suppress(SchemaError):
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    return None


@lru_cache(maxsize=256)
def _sizes(pattern: str) -> tuple[int, int]:
    return _size(pattern, with_optional=False), _size(pattern, with_optional=True)


def _size(pattern: str, *, with_optional: bool) -> int:
    """Return how many characters and classes a pattern has with its counted repeats written out, as compiling does."""
    groups, last = [0], 0
    for token in _TOKEN.finditer("".join(pattern.split())):  # a verbose pattern may have spaces within a count
        if token[0] == "(":
            groups.append(0)
        elif token[1] is None:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
        else:
            times = max(int(token[1] or 0), int(token[2] or 0) if with_optional else 0, 1)
            groups[-1] += last * (times - 1)
            last = min(last * times, MAX_LINEAR_WORK + 1)
    return sum(groups)


def _ending_strictly(pattern: str) -> str:
    """Return a pattern whose `$` matches only at the very end, as in the linear matcher."""
    if re.search(r"\(\?[a-z]*m", pattern):
        return pattern
    return _TOKEN.sub(lambda token: r"\Z" if token[0] == "$" else token[0], pattern)
