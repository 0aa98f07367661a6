"""Checking values against JSON Schemas that members or MCP servers wrote. A check fetches nothing.

Patterns run in linear time. Those that cannot, such as lookarounds, share PATTERN_SECONDS in each check. The one
exception is `unevaluatedProperties`, for which the library matches `patternProperties` by itself.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, exceptions, validators
from pydantic_core import SchemaError as PatternError
from pydantic_core import SchemaValidator, core_schema
from referencing import Registry
from referencing.exceptions import Unresolvable

PATTERN_SECONDS = 1.0
_seconds_left: ContextVar[float] = ContextVar("pattern_seconds_left")
_MISREAD = regex.compile(r"\\[<>]|&&|~~|--")  # plain characters to JSON Schema, but operators to the linear matcher


class BrokenReference(Exception):
    """A `$ref` leads nowhere, or only to itself."""


def schema_error(schema: dict[str, Any]) -> SchemaError | None:
    """Return what is wrong with the schema itself, under the draft that it names or else 2020-12."""
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return error
    return None


def value_error(value: Any, schema: dict[str, Any]) -> ValidationError | None:
    """Return the most relevant way in which the value does not fit the schema, or None if it fits."""
    validator = _bounded(validators.validator_for(schema, Draft202012Validator))(schema, registry=Registry())
    _seconds_left.set(PATTERN_SECONDS)
    try:
        return exceptions.best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError):
        raise BrokenReference from None
    except TimeoutError:
        return ValidationError(f"the schema's patterns took longer than {PATTERN_SECONDS:g} s")


@lru_cache(maxsize=256)
def linear_matcher(pattern: str) -> SchemaValidator | None:
    with suppress(PatternError):
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    return None


def _matches(pattern: str, text: str) -> bool:
    if not _MISREAD.search(pattern) and (matcher := linear_matcher(pattern)):
        return matcher.isinstance_python(text)
    began = time.thread_time()
    found = regex.search(pattern, text, timeout=max(_seconds_left.get(), 0))
    _seconds_left.set(_seconds_left.get() - (time.thread_time() - began))
    return bool(found)


@cache
def _bounded(draft: Any) -> Any:
    """Return the draft's validator, with `_matches` in place of Python's own patterns."""

    def pattern(validator: Any, expression: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not _matches(expression, instance):
            yield ValidationError(f"{instance!r} does not match {expression!r}")

    def pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
        for expression, inner in patterns.items() if isinstance(instance, dict) else ():
            for key in (key for key in instance if _matches(expression, key)):
                yield from validator.descend(instance[key], inner, path=key, schema_path=expression)

    def additional_properties(validator: Any, inner: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(instance, dict):
            patterns = schema.get("patternProperties", ())
            rest = {key: value for key, value in instance.items() if not any(_matches(p, key) for p in patterns)}
            named = {"properties": schema.get("properties", {})}
            yield from draft.VALIDATORS["additionalProperties"](validator, inner, rest, named)

    def evolve(validator: Any, **changes: Any) -> Any:
        """Drop a nested `$schema`, which would switch the library back to its own validator and patterns."""
        if isinstance(inner := changes.get("schema"), dict) and "$schema" in inner:
            changes["schema"] = {keyword: part for keyword, part in inner.items() if keyword != "$schema"}
        return default_evolve(validator, **changes)

    rules = {"pattern": pattern, "patternProperties": pattern_properties, "additionalProperties": additional_properties}
    bounded = validators.extend(draft, rules)
    default_evolve, bounded.evolve = bounded.evolve, evolve
    return bounded
