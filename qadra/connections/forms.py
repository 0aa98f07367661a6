"""Form bodies, of the type `application/x-www-form-urlencoded`."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from qadra.core import jsonvalues
from qadra.core.errors import Invalid

CONTENT_TYPE = "application/x-www-form-urlencoded"


def encode(fields: Mapping[str, Any]) -> bytes:
    return urlencode(list(pairs(fields))).encode()


def pairs(fields: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield JSON values as a form's fields. A plain list repeats its key, as a browser's does. All else is `nested`."""
    for name, value in fields.items():
        if (stem := name.partition("[")[0]) != name and fields.get(stem) is not None:
            # It could replace an amount that a rule has read.
            raise Invalid(f'"{name[:100]}" would be taken for "{stem[:100]}"; give it there')
        is_plain_list = isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
        for item in value if is_plain_list else [value]:
            yield from nested(name, item)


def nested(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield a value's fields with keys in brackets, as Stripe reads them: `items[0][price]`. A null is left out."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key == "" or {"[", "]"} & set(str(key)):
                raise Invalid(f'a key in "{name[:100]}" is empty or holds a bracket, so it would name another field')
            yield from nested(f"{name}[{key}]", inner)
    elif value is not None:
        yield name, as_word(value)


def as_word(value: Any) -> str:
    """Return one value as text. A number has no exponent, and no `.0` that a service would refuse in an integer."""
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    return value if isinstance(value, str) else "" if value is None else jsonvalues.dumps(value)
