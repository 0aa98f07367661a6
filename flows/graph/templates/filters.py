"""The filters and tests that a template may use.

Jinja's own serve where they cannot grow a value much. The rest are guarded here, or refuse what Jinja would guess at.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any

import jinja2
from jinja2 import filters as builtin

from flows.graph.templates import dates
from flows.graph.templates.operators import COMPARISONS, is_number
from flows.graph.templates.values import Budget, Missing, TemplateError, as_text, look_up, require
from qadra.core import jsonvalues
from qadra.core.jsonvalues import describe

_UNSET: Any = object()
_PERCENT_FIELD = re.compile(r"%(?:%|[-+ #0]*\d{0,3}(?:\.\d{1,3})?[sdiefgxXEG])")


class _Environment(jinja2.Environment):
    """Lets Jinja's filters look up `attribute=` arguments by our rules."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        return look_up(obj, argument)


ENVIRONMENT = _Environment(keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
_CONTEXT = ENVIRONMENT.from_string("").new_context()

_JINJA_TESTS = (
    "boolean defined divisibleby even false float integer iterable mapping none odd sequence string true undefined"
)
_COMPARING_TESTS = {
    "eq": "eq == equalto",
    "ne": "ne !=",
    "gt": "gt > greaterthan",
    "gteq": "ge >=",
    "lt": "lt < lessthan",
    "lteq": "le <=",
    "in": "in",
}


def _comparing(name: str) -> Callable[[Any, Any], bool]:
    return lambda left, right: COMPARISONS[name](require(left), right)


def _numeric_test(test: Any) -> Callable[..., bool]:
    # Jinja's use `%`, which on text would be formatting.
    return lambda value, *arguments: test(_number(value), *arguments)


TESTS: dict[str, Any] = {
    **{name: ENVIRONMENT.tests[name] for name in _JINJA_TESTS.split()},
    **{name: _numeric_test(ENVIRONMENT.tests[name]) for name in ("divisibleby", "even", "odd")},
    **{alias: _comparing(name) for name, aliases in _COMPARING_TESTS.items() for alias in aliases.split()},
    "null": ENVIRONMENT.tests["none"],
    "number": is_number,
}
ENVIRONMENT.tests = TESTS


def apply(name: str, budget: Budget, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    budget.tick()
    if name in ("default", "d"):
        return builtin.do_default(value, *args, **kwargs)
    require(value)
    try:
        if name in _CUSTOM_FILTERS:
            result = _CUSTOM_FILTERS[name](budget, value, *args, **kwargs)
        else:
            subject = as_text(value) if name in _TEXT_FILTERS else value
            result = ENVIRONMENT.call_filter(name, subject, args, kwargs, context=_CONTEXT)
        if isinstance(result, Iterator):
            result = [list(item) if isinstance(item, tuple) else item for item in _metered(result, budget)]
    except (TypeError, ValueError, AttributeError, AssertionError, jinja2.TemplateError) as error:
        raise TemplateError(f'the filter "{name}" cannot take {describe(value)}: {error}') from None
    if isinstance(result, str | list):
        budget.spend(len(result))
    return str(result) if isinstance(result, str) else result


def _metered(items: Iterator[Any], budget: Budget) -> Iterator[Any]:
    for count, item in enumerate(items):
        if count % 256 == 0:
            budget.tick()
        yield item


def _number(value: Any) -> Any:
    if not is_number(require(value)):
        raise TemplateError(f"a number is needed, not {describe(value)}")
    return value


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("it needs a list")
    return value


def _column(items: Any, attribute: Any, default: Any = None) -> Iterator[Any]:
    pick = builtin.make_attrgetter(ENVIRONMENT, attribute, default=default)
    return (require(pick(item)) for item in _list(items))


def _date_filter(name: str, budget: Budget, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return dates.FILTERS[name](value, *args, **kwargs)
    except OverflowError:
        raise TemplateError(f'the filter "{name}" gives a date outside the years 1 to 9999') from None


def _ordering_filter(name: str, budget: Budget, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Order times with offsets as instants, and leave anything else to Jinja's filter of this name."""
    options = dict(zip(_ORDERING_PARAMETERS[name], args, strict=False)) | kwargs
    is_valid = isinstance(items, list) and items and options.keys() <= set(_ORDERING_PARAMETERS[name])
    if not (is_valid and (keyed := _with_instants(budget, items, options.get("attribute")))):
        return ENVIRONMENT.call_filter(name, items, args, kwargs, context=_CONTEXT)
    reverse = name == "max" or bool(options.get("reverse"))
    ordered = [item for _, item in sorted(keyed, key=itemgetter(0), reverse=reverse)]
    return ordered if name == "sort" else ordered[0]


def _with_instants(budget: Budget, items: list[Any], attribute: Any) -> list[tuple[dates.Instant, Any]] | None:
    """Return each item after its instant, or None if one has none."""
    pick, keyed = builtin.make_attrgetter(ENVIRONMENT, attribute), []
    for item in _metered(iter(items), budget):
        if (moment := dates.instant(pick(item))) is None:
            return None
        keyed.append((moment, item))
    return keyed


def _converted(convert: Callable[[Any], Any]) -> Callable[..., Any]:
    def converted(budget: Budget, value: Any, default: Any = _UNSET) -> Any:
        try:
            return jsonvalues.clean(convert(value))
        except (TypeError, ValueError, OverflowError, jsonvalues.Invalid):
            if default is _UNSET:
                raise TemplateError(f"{describe(value)} is not a number; give the filter a default") from None
            return default

    return converted


def _to_int(value: Any) -> int:
    return int(value if is_number(value) or re.fullmatch(r"[+-]?[\d_]+", str(value).strip()) else float(value))


def _format(budget: Budget, pattern: Any, *values: Any) -> str:
    if "%" in _PERCENT_FIELD.sub("", pattern):
        raise ValueError("its fields must be like %s, %5d or %.2f")
    budget.allow(len(pattern) + sum(budget.size_of(value) + 2000 for value in values))
    return str(pattern % tuple(value if is_number(value) else as_text(value) for value in values))


def _indent(budget: Budget, value: Any, width: int = 4, first: bool = False, blank: bool = False) -> str:
    text = as_text(value)
    budget.allow(len(text) + (len(text.splitlines()) + 1) * _number(width))
    return builtin.do_indent(text, width, first, blank)


def _join(budget: Budget, items: Any, d: Any = "", attribute: Any = None) -> str:
    texts, separator = [as_text(item) for item in _metered(_column(items, attribute), budget)], as_text(d)
    budget.allow(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def _map(budget: Budget, items: Any, *args: Any, **kwargs: Any) -> list[Any]:
    if not args:
        return [budget.charge(item) for item in _metered(_column(items, **kwargs), budget)]
    if args[0] not in FILTERS:
        raise ValueError(f'there is no filter "{args[0]}"')
    return [budget.charge(apply(args[0], budget, item, *args[1:], **kwargs)) for item in _list(items)]


def _replace(budget: Budget, value: Any, old: Any, new: Any, count: int = -1) -> str:
    text, old, new = as_text(value), as_text(old), as_text(new)
    budget.allow(len(text) + (text.count(old) if count < 0 else min(count, text.count(old))) * (len(new) - len(old)))
    return text.replace(old, new, count)


def _round(budget: Budget, value: Any, precision: int = 0, method: Any = "common") -> float:
    if abs(precision) > 100:
        raise ValueError("the precision must be within 100 digits")
    return builtin.do_round(_number(value), precision, method)


def _to_json(budget: Budget, value: Any, indent: int | None = None) -> str:
    if indent is None:
        return jsonvalues.dumps(value, spaced=True)
    if not 0 <= indent <= 8:
        raise ValueError("the indent must be from 0 to 8")
    pieces = json.JSONEncoder(ensure_ascii=False, indent=indent).iterencode(value)
    return "".join(budget.charge(piece) for piece in _metered(pieces, budget))


def _trim(budget: Budget, value: Any, chars: str | None = None) -> str:
    if chars and len(set(chars)) > 256:
        raise ValueError("it can remove at most 256 different characters")
    return as_text(value).strip(chars and "".join(set(chars)))


def _item_at(items: Any, position: int, name: str) -> Any:
    whole, empty = (items, "empty text") if isinstance(items, str) else (_list(items), "an empty list")
    return whole[position] if whole else Missing(f"the {name} of {empty}")


_ORDERING_PARAMETERS = {
    "max": ("case_sensitive", "attribute"),
    "min": ("case_sensitive", "attribute"),
    "sort": ("reverse", "case_sensitive", "attribute"),
}
_CUSTOM_FILTERS: dict[str, Callable[..., Any]] = {
    **{name: partial(_date_filter, name) for name in dates.FILTERS},
    **{name: partial(_ordering_filter, name) for name in _ORDERING_PARAMETERS},
    "batch": lambda budget, items, size: builtin.do_batch(_list(items), size),
    "dictsort": lambda budget, value, *args, **kwargs: iter(builtin.do_dictsort(value, *args, **kwargs)),
    "first": lambda budget, items: _item_at(items, 0, "first"),
    "float": _converted(float),
    "format": _format,
    "fromjson": lambda budget, value: jsonvalues.loads(value),
    "groupby": lambda budget, items, attribute: iter(builtin.sync_do_groupby(ENVIRONMENT, _list(items), attribute)),
    "indent": _indent,
    "int": _converted(_to_int),
    "join": _join,
    "last": lambda budget, items: _item_at(items, -1, "last"),
    "map": _map,
    "replace": _replace,
    "round": _round,
    "split": lambda budget, value, separator=None: as_text(value).split(separator),
    "string": lambda budget, value: as_text(value),
    "sum": lambda budget, items, attribute=None, start=0: sum(map(_number, _column(items, attribute)), _number(start)),
    "tojson": _to_json,
    "trim": _trim,
}
_TEXT_FILTERS = frozenset({"capitalize", "e", "escape", "lower", "title", "truncate", "upper", "wordcount"})
_JINJA_FILTERS = "abs count d default items length list reject rejectattr reverse select selectattr unique urlencode"
FILTERS = frozenset({*_CUSTOM_FILTERS, *_TEXT_FILTERS, *_JINJA_FILTERS.split()})
