"""Fitting a JSON Schema to what providers take. Replies and calls are still checked against the schema as written."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from qadra.core import jsonvalues

Schema = dict[str, Any]

MAX_DESCRIBED_CHARACTERS = 2_000

_COMBINERS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_ROOT = (*_COMBINERS, "not", "if", "then", "else", "enum")
_TYPED_BY = ("type", "$ref", "enum", "const", *_COMBINERS)


def keeping_objects_open(schema: Schema) -> Schema:
    """Return a copy that says so where an object takes keys that it does not list. Clients close any other object."""
    copy = deepcopy(schema)
    for part in _parts(copy):
        if _is_object(part) and _needs_other_keys(part):
            part.setdefault("additionalProperties", True)
    return copy


def strictness(schema: Schema) -> bool | None:
    """Return False if a strict grammar, of closed objects and typed values, would lose data, or else None."""
    can_be_closed = all(
        not part.get("additionalProperties")
        and any(keyword in part for keyword in _TYPED_BY)
        and ("array" not in _types(part) or isinstance(part.get("items"), dict))
        for part in _parts(schema)
    )
    return None if can_be_closed else False


def for_tool(schema: Schema) -> Schema:
    """Return a tool's schema with a plain object at its root, as Anthropic, Bedrock and OpenAI require.

    The properties of its alternatives become its own, and the rule that combined them is told in its description.
    """
    root = {keyword: value for keyword, value in schema.items() if keyword not in _NOT_AT_THE_ROOT} | {"type": "object"}
    if rule := {keyword: schema[keyword] for keyword in _NOT_AT_THE_ROOT if keyword in schema}:
        properties, required = _merged(schema, schema, set())
        told = f"The arguments must also fit: {jsonvalues.dumps(rule)[:MAX_DESCRIBED_CHARACTERS]}"
        root["description"] = f"{schema.get('description', '')} {told}".strip()
        root["properties"] = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in properties.items()}
        root["required"] = sorted(required)
    takes_nothing = not root.get("properties") and not rule and not root.get("required") and "properties" in root
    return root if takes_nothing else keeping_objects_open(root)


def _merged(part: Any, root: Schema, followed: set[str]) -> tuple[dict[str, list[Any]], set[str]]:
    """Return each property's schemas in a part and its alternatives, and the names that all of them require."""
    if not isinstance(part, dict):
        return {}, set()
    properties = {name: [value] for name, value in _mapping(part.get("properties")).items()}
    required = set(part.get("required", ()))
    groups = [(keyword, part[keyword]) for keyword in _COMBINERS if part.get(keyword)]
    if isinstance(reference := part.get("$ref"), str) and reference not in followed:
        followed.add(reference)
        section, _, name = reference.removeprefix("#/").partition("/")
        groups.append(("allOf", [_mapping(root.get(section)).get(name)]))
    for keyword, branches in groups:
        merged = [_merged(branch, root, followed) for branch in branches]
        required |= (set.union if keyword == "allOf" else set.intersection)(*(names for _, names in merged))
        for name, values in (item for found, _ in merged for item in found.items()):
            known = properties.setdefault(name, [])
            known += [value for value in values if value not in known]
    return properties, required


def _parts(schema: Any) -> Iterator[Schema]:
    if not isinstance(schema, dict):
        return
    yield schema
    for keyword, value in list(schema.items()):
        if keyword in ("properties", "$defs", "definitions"):
            inner = list(_mapping(value).values())
        elif keyword in ("items", "prefixItems", "additionalProperties", *_COMBINERS):
            inner = value if isinstance(value, list) else [value]
        else:
            continue
        for each in inner:
            yield from _parts(each)


def _needs_other_keys(part: Schema) -> bool:
    listed = _mapping(part.get("properties")).keys()
    is_combined = any(keyword in part for keyword in (*_COMBINERS, "$ref", "patternProperties"))
    required = part.get("required")
    return not listed or is_combined or (isinstance(required, list) and not listed >= set(required))


def _is_object(part: Schema) -> bool:
    return "object" in _types(part)


def _types(part: Schema) -> list[Any]:
    return declared if isinstance(declared := part.get("type"), list) else [declared]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
