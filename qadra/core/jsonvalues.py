"""JSON values as Qadra keeps them: bounded, finite, and the same on either database."""

import json
import math
import re
from collections.abc import Collection
from datetime import date, time
from typing import Any

from qadra.core.errors import Invalid

MAX_DEPTH = 100
MAX_INTEGER_BITS = 4096

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_SPACED_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


class TooLarge(Invalid):
    code = "too_large"


class TooDeep(Invalid):
    code = "too_deep"


def dumps(value: Any, *, spaced: bool = False) -> str:
    return (_SPACED_ENCODER if spaced else _ENCODER).encode(value)


def size(value: Any) -> int:
    return len(dumps(value).encode())


def loads(source: str | bytes, *, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON from outside into a clean value."""
    try:
        return clean(json.loads(source), max_depth=max_depth)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise Invalid(f"not valid JSON: line {error.lineno}, column {error.colno}: {cause}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"not valid JSON: line {line} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise TooDeep(f"JSON is nested more than {max_depth} levels deep") from None
    except ValueError:
        raise Invalid("not valid JSON: a number has too many digits") from None


def clean_text(text: str) -> str:
    """Replace NULs, which PostgreSQL cannot store, and lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() and "\x00" not in text else _UNSTORABLE.sub("\ufffd", text)


def clean(value: Any, *, max_bytes: float = math.inf, max_depth: int = MAX_DEPTH) -> Any:
    """Return a storable copy of `value`.

    It counts a lower bound of the size as it goes, so a value that repeats one part many times is refused
    before it is ever written out.
    """
    remaining = max_bytes

    def copy(item: Any, depth: int) -> Any:
        nonlocal remaining
        remaining -= len(item) + 2 if isinstance(item, str) else 2
        if remaining < 0:
            raise TooLarge(f"a value is larger than {max_bytes:,} bytes")
        if isinstance(item, str):
            return clean_text(item)
        if isinstance(item, dict | list | tuple):
            if depth >= max_depth:
                raise TooDeep(f"JSON is nested more than {max_depth} levels deep")
            if isinstance(item, dict):
                return {copy(_key(key), depth): copy(inner, depth + 1) for key, inner in item.items()}
            return [copy(inner, depth + 1) for inner in item]
        return _scalar(item)

    return copy(value, 0)


def replace_all(value: Any, texts: Collection[str], new: str) -> Any:
    """Return a copy of a JSON value with each of `texts` replaced by `new`, in keys too."""
    if isinstance(value, dict):
        return {replace_all(key, texts, new): replace_all(inner, texts, new) for key, inner in value.items()}
    if isinstance(value, list):
        return [replace_all(inner, texts, new) for inner in value]
    for text in texts if isinstance(value, str) else ():
        value = value.replace(text, new)
    return value


def kind(value: Any) -> str:
    """Return the type of a JSON value, as messages name it."""
    match value:
        case None:
            return "null"
        case bool():
            return "a boolean"
        case int() | float():
            return "a number"
        case str():
            return "text"
        case dict():
            return "an object"
        case _:
            return "a list"


def describe(value: Any) -> str:
    """Return a value's type, with a preview if it is a scalar: `text ("900")`."""
    if value is None or not isinstance(value, str | int | float):
        return kind(value)
    preview = value[:40] + "…" if isinstance(value, str) and len(value) > 40 else value
    return f"{kind(value)} ({json.dumps(preview, ensure_ascii=False)})"


def _key(key: Any) -> str:
    return key if isinstance(key, str) else str(_scalar(key) if isinstance(key, date) else dumps(_scalar(key)))


def _scalar(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid(f"JSON has no number {value}")
    if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise Invalid("a number has too many digits")
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    raise Invalid(f"a {type(value).__name__} is not a JSON value")
