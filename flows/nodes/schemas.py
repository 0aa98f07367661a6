"""JSON Schemas that members write. Checking against one fetches nothing, and its patterns run in linear time."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from flows.graph.keys import widget


def _sound(schema: dict[str, Any]) -> dict[str, Any]:
    import jsonschema

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"not a JSON Schema: at {error.json_path}, {error.message}") from None
    for keyword, value in _pairs(schema):
        if keyword == "patternProperties":
            raise ValueError("patternProperties is not supported")
        if keyword in ("$ref", "$dynamicRef") and isinstance(value, str) and not value.startswith("#"):
            raise ValueError(f'a {keyword} must point within the schema, and "{value}" does not')
        if keyword == "pattern" and isinstance(value, str):
            _matcher(value)
    return schema


JsonSchema = Annotated[dict[str, Any], AfterValidator(_sound), widget("schema")]


def misfit(value: Any, schema: dict[str, Any]) -> str | None:
    """Why the value does not fit the schema, if it does not."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    def pattern(validator: Any, expression: str, instance: Any, _: Any) -> Iterator[jsonschema.ValidationError]:
        if isinstance(instance, str) and not _matcher(expression).isinstance_python(instance):
            yield jsonschema.ValidationError(f"{instance!r} does not match {expression!r}")

    checker = jsonschema.validators.extend(jsonschema.Draft202012Validator, {"pattern": pattern})
    plain = {keyword: part for keyword, part in schema.items() if keyword != "$schema"}
    try:
        error = jsonschema.exceptions.best_match(checker(plain, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError):
        return "a $ref in the schema leads nowhere, or only to itself"
    return f"at {error.json_path}, {error.message[:300]}" if error else None


@lru_cache(maxsize=256)
def _matcher(expression: str) -> SchemaValidator:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=expression))
    except SchemaError:
        raise ValueError(f"the pattern {expression!r} is not supported: it cannot look around or refer back") from None


def _pairs(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _pairs(inner)
