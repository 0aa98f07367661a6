"""Form bodies, of the type `application/x-www-form-urlencoded`."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from qadra.core import jsonvalues

CONTENT_TYPE = "application/x-www-form-urlencoded"


def encode(fields: Mapping[str, Any]) -> bytes:
    return urlencode(list(pairs(fields))).encode()


def pairs(fields: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield JSON values as a form's fields. A plain list repeats its key, as a browser's does. All else is `nested`."""
    for name, value in fields.items():
        is_plain_list = isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
        for item in value if is_plain_list else [value]:
            yield from nested(name, item)


def nested(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield a value's fields with keys in brackets, as Stripe reads them: `items[0][price]`. A null is left out."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from nested(f"{name}[{key}]", inner)
    elif value is not None:
        yield name, value if isinstance(value, str) else jsonvalues.dumps(value)
