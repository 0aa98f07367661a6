"""JSON values as Qadra keeps them: bounded, finite, and the same on either database."""

import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, time
from typing import Any

from pydantic_core import to_json

from qadra.core.errors import Invalid

MAX_DEPTH = 100
MAX_INTEGER_BITS = 4096
LONG_TEXT = 200_000
_SHORT = 2**64

_SURROGATE = re.compile("[\ud800-\udfff]")
_TEXTS, _CONTAINERS = (str, bytes), (dict, list, tuple)
_SIZED = (*_TEXTS, *_CONTAINERS)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_SPACED_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


class TooLarge(Invalid):
    code = "too_large"


class TooDeep(Invalid):
    code = "too_deep"


@dataclass(frozen=True, slots=True)
class Cleaned:
    """Wraps a value that is clean already, and that nothing else holds. `clean` unwraps it, and makes no copy."""

    value: Any


def exceeds(value: Any, most: int) -> bool:
    """Return whether a value has more than `most` items and characters of text, in time that `most` bounds."""
    unread = [value]
    for item in unread:
        if isinstance(item, _SIZED):
            if (most := most - len(item)) < 0:
                return True
            if not isinstance(item, _TEXTS):
                unread += item.values() if isinstance(item, dict) else item
    return False


def dumps(value: Any, *, spaced: bool = False) -> str:
    return (_SPACED_ENCODER if spaced else _ENCODER).encode(value)


def encoded(value: Any) -> bytes:
    """Return a clean value's JSON, several times as fast as `dumps`. It spells exponents otherwise, so digest none."""
    try:
        return to_json(value)
    except ValueError:  # it stops at 255 levels
        return dumps(value).encode()


def size(value: Any) -> int:
    return len(encoded(value))


def parse(source: str | bytes) -> Any:
    """Act as `json.loads`, but let other threads run during a long text."""
    if len(source) <= LONG_TEXT:
        return json.loads(source)
    # The GIL can change hands only where the parser calls a Python function.
    hooks: Any = {"parse_float": lambda text: float(text), "parse_int": lambda text: int(text)}
    return json.loads(source, object_hook=lambda parsed: parsed, **hooks)


def loads(source: str | bytes, *, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON from outside into a clean value."""
    try:
        return clean(parse(source), max_depth=max_depth)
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
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = _SURROGATE.sub("\ufffd", text)
    return text.replace("\x00", "\ufffd")


def clean(value: Any, *, max_bytes: float = math.inf, max_depth: int = MAX_DEPTH) -> Any:
    """Return a storable copy of `value`.

    It counts a lower bound of the size as it goes, so a value that repeats one part many times is refused
    before it is ever written out.
    """
    remaining = max_bytes

    def copy(item: Any, depth: int) -> Any:
        nonlocal remaining
        if not isinstance(item, _CONTAINERS):
            remaining -= len(item) if isinstance(item, str) else 0
            if remaining < 0:
                raise _too_large(max_bytes)
            return clean_text(item) if isinstance(item, str) else _scalar(item)
        if depth >= max_depth:
            raise TooDeep(f"JSON is nested more than {max_depth} levels deep")
        # The whole is copied at once, and then only those of its parts that need it, as most do not.
        if isinstance(item, dict):
            result: Any = dict(item)
            if not _is_plain(keys := _joined(item)):
                result = {clean_text(_key(key)): inner for key, inner in item.items()}
            remaining -= 4 * len(result) + len(keys)
            parts: Any = result.items()
        else:
            result = list(item)
            remaining -= 2 * len(result)
            parts = enumerate(result)
        for place, inner in parts:
            exact = type(inner)
            if exact is str and inner.isascii() and "\x00" not in inner:
                if (remaining := remaining - len(inner)) < 0:
                    break
            elif not (
                (exact is int and -_SHORT < inner < _SHORT)
                or (exact is float and math.isfinite(inner))
                or exact is bool
                or inner is None
            ):
                result[place] = copy(inner, depth + 1)
        if remaining < 0:
            raise _too_large(max_bytes)
        return result

    return copy(value, 0)


def _joined(keys: dict[Any, Any]) -> str:
    """Return an object's keys as one text. If one of them is not text, return something that is not plain."""
    try:
        return "".join(keys)
    except TypeError:
        return "\x00"


def _is_plain(text: str) -> bool:
    return text.isascii() and "\x00" not in text


def _too_large(max_bytes: float) -> TooLarge:
    return TooLarge(f"a value is larger than {max_bytes:,} bytes")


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
    if isinstance(value, Cleaned):
        return value.value
    raise Invalid(f"a {type(value).__name__} is not a JSON value")
