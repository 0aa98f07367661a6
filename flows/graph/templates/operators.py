"""Comparison and arithmetic that refuse to guess: mixing types is an error which names them."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from flows.graph.templates.dates import instant
from flows.graph.templates.values import Budget, TemplateError
from qadra.core.jsonvalues import MAX_INTEGER_BITS, describe, kind

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def calculate(symbol: str, left: Any, right: Any, budget: Budget) -> Any:
    if is_number(left) and is_number(right):
        return _numeric(symbol, left, right)
    if symbol == "+" and isinstance(left, str | list) and type(left) is type(right):
        return budget.charge(left) + budget.charge(right)
    if symbol == "*":
        repeated, times = (right, left) if type(left) is int else (left, right)
        if isinstance(repeated, str | list) and type(times) is int:
            budget.spend(budget.size_of(repeated) * max(times, 0))
            return repeated * times
    hint = "; join text with ~" if symbol == "+" and str in (type(left), type(right)) else ""
    raise TemplateError(f"cannot calculate {describe(left)} {symbol} {describe(right)}{hint}")


def _numeric(symbol: str, left: Any, right: Any) -> Any:
    if symbol == "**" and type(left) is type(right) is int and (abs(left).bit_length() - 1) * right > MAX_INTEGER_BITS:
        raise OverflowError
    result = _ARITHMETIC[symbol](left, right)
    if type(result) is complex:
        raise TemplateError(f"{left} ** {right} is not a real number")
    if type(result) is int and result.bit_length() > MAX_INTEGER_BITS:
        raise OverflowError
    return result


def _mismatch(left: Any, right: Any) -> TemplateError:
    hint = "; convert with | float, | int or | string" if {"text", "a number"} == {kind(left), kind(right)} else ""
    return TemplateError(f"cannot compare {describe(left)} with {describe(right)}{hint}")


def _equal(left: Any, right: Any) -> bool:
    if left is not None and right is not None and kind(left) != kind(right):
        raise _mismatch(left, right)
    return bool(left == right) or ((moment := instant(left)) is not None and moment == instant(right))


def _ordered(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    if kind(left) != kind(right) or not (is_number(left) or isinstance(left, str | list)):
        raise _mismatch(left, right)
    if (one := instant(left)) and (other := instant(right)):
        return compare(one, other)
    return compare(left, right)


def _is_in(item: Any, container: Any) -> bool:
    if isinstance(container, list):
        wanted = kind(item)
        alike = [other for other in container if kind(other) == wanted]
        if not alike and item is not None and (others := [other for other in container if other is not None]):
            raise _mismatch(item, others[0])
        return item in alike or ((moment := instant(item)) is not None and moment in map(instant, alike))
    if isinstance(container, str | dict) and isinstance(item, str):
        return item in container
    raise TemplateError(f"cannot look for {describe(item)} in {describe(container)}")


# By the names that Jinja's parser gives them.
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _equal,
    "ne": lambda left, right: not _equal(left, right),
    "gt": partial(_ordered, operator.gt),
    "gteq": partial(_ordered, operator.ge),
    "lt": partial(_ordered, operator.lt),
    "lteq": partial(_ordered, operator.le),
    "in": _is_in,
    "notin": lambda item, container: not _is_in(item, container),
}
