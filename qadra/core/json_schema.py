"""Checking values against JSON Schemas that members or outside servers wrote. Every such check is made here.

A check fetches nothing, and has a limit of processor time, since a schema of a few lines can ask for years of work.
That limit is seconds long, so a coroutine makes a check through `computing.off_loop`.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, ValidationError, exceptions, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import lookup_recursive_ref

from qadra.core import jsonvalues, patterns
from qadra.core.errors import Invalid

SECONDS = 2
"""The processor time that any check may take. It gets one more for each `BYTES_PER_SECOND` that it checks."""
BYTES_PER_SECOND = 50_000
MAX_SECONDS = 60
MAX_MESSAGE_CHARACTERS = 1_000

Errors = Iterator[ValidationError]
Rule = Callable[[Any, Any, Any, Any], Errors | None]


class Uncheckable(Invalid):
    """A check has no verdict, because of the schema: it asks for too much work, or has a broken `$ref`."""

    code = "schema_uncheckable"


class _Limit(NamedTuple):
    seconds: float
    ends_at: float


_limit: ContextVar[_Limit | None] = ContextVar("schema_check_limit", default=None)


@contextmanager
def limited(size: int) -> Iterator[None]:
    """Give all the checks within one limit of time, which is that for a value of `size` bytes."""
    seconds = min(SECONDS + size // BYTES_PER_SECOND, MAX_SECONDS)
    token = _limit.set(limit := _limit.get() or _Limit(seconds, time.thread_time() + seconds))
    try:
        yield
    except TimeoutError:
        raise Uncheckable(
            f"checking against the schema went past the limit of {limit.seconds} s of processor time; "
            "simplify its allOf, anyOf, oneOf and $ref, or its patterns"
        ) from None
    except patterns.TooLarge:
        raise Uncheckable(f"a pattern in the schema repeats to more than {patterns.MAX_SIZE:,} characters") from None
    except (Unresolvable, RecursionError):
        raise Uncheckable("a $ref in the schema leads nowhere, or only to itself") from None
    finally:
        _limit.reset(token)


def schema_error(schema: dict[str, Any]) -> ValidationError | None:
    """Return what is wrong with the schema itself, under the draft that it names or else 2020-12."""
    draft = validators.validator_for(schema, Draft202012Validator)
    validator = _bounded(draft)(draft.META_SCHEMA, registry=Registry(), format_checker=draft.FORMAT_CHECKER)
    try:
        with limited(jsonvalues.size(schema)):
            return next(validator.iter_errors(schema), None)
    except Uncheckable:
        return ValidationError("it is too large or too deep to check")


def value_error(value: Any, schema: dict[str, Any]) -> ValidationError | None:
    """Return the most relevant way in which the value does not fit the schema, or None. It may raise `Uncheckable`."""
    validator = _bounded(validators.validator_for(schema, Draft202012Validator))(schema, registry=Registry())
    with limited(jsonvalues.size(value)):
        return exceptions.best_match(validator.iter_errors(value))


def is_linear(pattern: str) -> bool:
    """Within `limited`, return whether a pattern can be matched in linear time. Compiling it counts to the limit."""
    _seconds_left()
    return patterns.is_linear(pattern)


def _seconds_left() -> float:
    """Return the time that the check has left, or raise `TimeoutError`."""
    limit = _limit.get()
    assert limit
    if (left := limit.ends_at - time.thread_time()) <= 0:
        raise TimeoutError
    return left


@cache
def _bounded(draft: Any) -> Any:
    """Return the draft's validator, which looks at the time at each keyword, and has no keyword that can run long."""

    def additional_properties(validator: Any, inner: Any, instance: Any, schema: Any) -> Errors:
        if isinstance(instance, dict):
            rest = {key: value for key, value in instance.items() if not _fits_a_pattern(key, schema)}
            named = {"properties": schema.get("properties", {})}
            yield from draft.VALIDATORS["additionalProperties"](validator, inner, rest, named)

    def evolve(validator: Any, **changes: Any) -> Any:
        """Drop a nested `$schema`, which would switch the library back to its own validator."""
        _seconds_left()
        if isinstance(inner := changes.get("schema"), dict) and "$schema" in inner:
            changes["schema"] = {keyword: part for keyword, part in inner.items() if keyword != "$schema"}
        return default_evolve(validator, **changes)

    own: dict[str, Rule] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional_properties,
        "uniqueItems": _unique_items,
        "unevaluatedProperties": _unevaluated_properties,
        "unevaluatedItems": _unevaluated_items,
    }
    bounded = validators.extend(draft, {name: _timed(own.get(name, rule)) for name, rule in draft.VALIDATORS.items()})
    default_evolve, bounded.evolve = bounded.evolve, evolve
    return bounded


def _timed(rule: Rule) -> Rule:
    def timed(validator: Any, given: Any, instance: Any, schema: Any) -> Errors:
        _seconds_left()
        for error in rule(validator, given, instance, schema) or ():
            _seconds_left()
            if len(error.message) > MAX_MESSAGE_CHARACTERS:  # it quotes the value, and `anyOf` keeps every error
                error.message = f"{error.message[: MAX_MESSAGE_CHARACTERS // 2]}…{error.message[-200:]}"
                error.args = (error.message,)
            yield error

    return timed


def _matches(pattern: str, text: str) -> bool:
    return patterns.matches(pattern, text, seconds=_seconds_left())


def _fits_a_pattern(key: str, schema: dict[str, Any]) -> bool:
    return any(_matches(pattern, key) for pattern in schema.get("patternProperties", ()))


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, by_pattern: Any, instance: Any, schema: Any) -> Errors:
    for pattern, inner in by_pattern.items() if isinstance(instance, dict) else ():
        for key in (key for key in instance if _matches(pattern, key)):
            yield from validator.descend(instance[key], inner, path=key, schema_path=pattern)


def _unique_items(validator: Any, is_unique: bool, instance: Any, schema: Any) -> Errors:
    """The library compares every pair of objects."""
    if is_unique and isinstance(instance, list) and len({_identity(item) for item in instance}) < len(instance):
        yield ValidationError(f"{instance!r} has non-unique elements")


def _identity(value: Any) -> Hashable:
    """Return something that is equal exactly for values that JSON Schema takes to be: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, _identity(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    # As text, since numbers can be chosen whose hashes all collide.
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _unevaluated_properties(validator: Any, inner: Any, instance: Any, schema: Any) -> Errors:
    """The library's is quadratic in the keys, and matches `patternProperties` with no limit."""
    if not isinstance(instance, dict):
        return
    rest = list(instance)
    for _, part in _applied(validator, instance, schema):
        if "additionalProperties" in part or ("unevaluatedProperties" in part and part is not schema):
            return
        rest = [key for key in rest if key not in part.get("properties", ()) and not _fits_a_pattern(key, part)]
    if unfit := [key for key in rest if not _fits(validator, instance[key], inner)]:
        yield ValidationError(f"Unevaluated properties are not allowed ({_unexpected(sorted(unfit))})")


def _unevaluated_items(validator: Any, inner: Any, instance: Any, schema: Any) -> Errors:
    """The library's is quadratic in the items."""
    if not isinstance(instance, list):
        return
    rest = list(range(len(instance)))
    for within, part in _applied(validator, instance, schema):
        first, others = part.get("prefixItems", ()), "items"
        if isinstance(part.get("items"), list):  # as draft 2019-09 writes it
            first, others = part["items"], "additionalItems"
        if others in part or ("unevaluatedItems" in part and part is not schema):
            return
        rest = [at for at in rest if at >= len(first)]
        if "contains" in part:
            rest = [at for at in rest if not _fits(within, instance[at], part["contains"])]
    if unfit := [instance[at] for at in rest if not _fits(validator, instance[at], inner)]:
        yield ValidationError(f"Unevaluated items are not allowed ({_unexpected(unfit)})")


def _applied(validator: Any, instance: Any, schema: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield a schema and each of its parts that applies to the same value, each with its validator."""
    _seconds_left()
    if not isinstance(schema, dict):
        return
    yield validator, schema
    resolver = validator._resolver  # the library has no public way for a keyword to follow a reference
    targets = [resolver.lookup(schema[keyword]) for keyword in ("$ref", "$dynamicRef") if keyword in schema]
    if "$recursiveRef" in schema and "$recursiveRef" in validator.VALIDATORS:
        targets.append(lookup_recursive_ref(resolver))
    for target in targets:
        within = validator.evolve(schema=target.contents, _resolver=target.resolver)
        yield from _applied(within, instance, target.contents)
    combined = (part for keyword in ("allOf", "anyOf", "oneOf") for part in schema.get(keyword, ()))
    parts = [part for part in combined if _fits(validator, instance, part)]
    if isinstance(instance, dict):
        parts += [part for key, part in schema.get("dependentSchemas", {}).items() if key in instance]
    if "if" in schema:
        parts += map(schema.get, ("if", "then") if _fits(validator, instance, schema["if"]) else ("else",))
    for part in parts:
        yield from _applied(validator, instance, part)


def _fits(validator: Any, instance: Any, schema: Any) -> bool:
    _seconds_left()
    return next(validator.descend(instance, schema), None) is None


def _unexpected(extras: list[Any]) -> str:
    return f"{', '.join(map(repr, extras))} {'was' if len(extras) == 1 else 'were'} unexpected"
