"""Turning a document's schemas into JSON Schema 2020-12.

Only keywords that are known and well formed are kept, so the result is valid whatever the document holds. Whatever is
dropped makes it accept more, and leaves the check to the service.
"""

import re
import warnings
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from agents.sources.openapi.document import Document, UnusableReference, as_list, as_object, as_text
from qadra.core import jsonvalues

Schema = dict[str, Any]

MAX_LEVELS = 20
MAX_DEFINITION_BYTES = 32_000
"""Of the named schemas that one operation refers to. Those furthest from it are left out first."""
MAX_DESCRIPTION = 1_000
MAX_PATTERN = 1_000
FILE = {"type": ["string", "object"], "format": "binary"}

_FILE_HELP = "Text, or a file from a flow's file field."
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}


@dataclass
class _Definition:
    schema: Schema = field(default_factory=dict)
    references: dict[str, None] = field(default_factory=dict)
    """Those that it holds, in their order."""
    size: int = 0
    problem: str = ""


class SchemaConverter:
    """Converts one document's schemas. Each named one is converted once, however many operations use it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._definitions: dict[str, _Definition] = {}
        self._references: dict[str, None] = {}

    def convert(self, schema: Any) -> Schema:
        """Return an argument's schema. It refers to named schemas, which `take_definitions` then gives."""
        return self._convert(self.resolve(schema), 0)

    def resolve(self, schema: Any) -> dict[str, Any]:
        """Return the schema that this one refers to or, if that cannot be had, this one."""
        try:
            return self._document.resolve(schema)
        except UnusableReference:
            return as_object(schema)

    def take_definitions(self) -> tuple[Schema, list[str]]:
        """Return the `$defs` of all that was converted since the last call, and what is wrong with its references."""
        queue, room = deque(self._references), MAX_DEFINITION_BYTES
        definitions: Schema = {}
        problems = []
        while queue:
            if (name := self._names[reference := queue.popleft()]) in definitions:
                continue
            definitions[name], room = {}, room - len(name)
            if (definition := self._definition(reference)).problem:
                problems.append(definition.problem)
            elif definition.size <= room:
                definitions[name], room = definition.schema, room - definition.size
                queue.extend(definition.references)
        self._references = {}
        return definitions, problems

    def _definition(self, reference: str) -> _Definition:
        if reference not in self._definitions:
            definition = self._definitions[reference] = _Definition()
            self._references = definition.references
            try:
                definition.schema = self._convert(self._document.resolve({"$ref": reference}), 0)
            except UnusableReference as error:
                definition.problem = error.message
            definition.size = jsonvalues.size(definition.schema)
        return self._definitions[reference]

    def _refer(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2])[:80]
            while not name or name in self._taken:
                name += f"_{len(self._names)}"
            self._names[reference] = name
            self._taken.add(name)
        self._references[reference] = None
        return f"#/$defs/{self._names[reference]}"

    def _convert(self, given: Any, level: int) -> Schema:
        if not isinstance(given, dict) or level > MAX_LEVELS:
            return {}
        description = as_text(given.get("description"))[:MAX_DESCRIPTION].strip()
        if is_file(given):
            return FILE | {"description": f"{description} {_FILE_HELP}".strip()}
        if isinstance(reference := given.get("$ref"), str):
            schema: Schema = {"$ref": self._refer(reference)}
        else:
            schema = _scalar_keywords(given) | self._object_keywords(given, level) | self._combiners(given, level)
            if isinstance(given.get("items"), dict) and "prefixItems" not in given:
                schema["items"] = self._convert(given["items"], level + 1)
        if given.get("nullable") is True or given.get("x-nullable") is True:
            schema = _or_null(schema)
        return schema | {"description": description} if description else schema

    def _object_keywords(self, given: Schema, level: int) -> Schema:
        schema: Schema = {}
        properties = as_object(given.get("properties"))
        others = None if "patternProperties" in given else given.get("additionalProperties")
        read_only = {name for name, inner in properties.items() if self.resolve(inner).get("readOnly") is True}
        if properties:  # a read-only one is not offered, but what was read may still be sent back whole
            offered = (name for name in properties if others is not None or name not in read_only)
            schema["properties"] = {name: self._convert(properties[name], level + 1) for name in offered}
        if required := [name for name in as_list(given.get("required")) if as_text(name) and name not in read_only]:
            schema["required"] = list(dict.fromkeys(required))
        if isinstance(others, bool | dict):
            schema["additionalProperties"] = others if isinstance(others, bool) else self._convert(others, level + 1)
        return schema

    def _combiners(self, given: Schema, level: int) -> Schema:
        """Convert the combiners. `oneOf` becomes `anyOf`, since in most documents its branches overlap."""
        found = {"allOf": as_list(given.get("allOf")), "anyOf": as_list(given.get("anyOf") or given.get("oneOf"))}
        return {
            keyword: [self._convert(branch, level + 1) for branch in branches]
            for keyword, branches in found.items()
            if branches
        }


def is_file(schema: Schema) -> bool:
    if schema.get("type") == "file" or schema.get("format") == "binary":
        return True
    return "contentMediaType" in schema and not {"type", "contentEncoding"} & schema.keys()


def _scalar_keywords(given: Schema) -> Schema:
    schema: Schema = {}
    declared = as_list(given.get("type")) or [given.get("type")]
    if all(name in _TYPES for name in declared):
        types = list(dict.fromkeys(declared))
        schema["type"] = types[0] if len(types) == 1 else types
    choices = [given["const"]] if "const" in given else as_list(given.get("enum"))
    if choices and schema.get("type") != "array":  # where it is meant for the items
        is_text = schema.get("type") == "string"  # in YAML, `[1, 2]` is often written for `["1", "2"]`
        schema["enum"] = [jsonvalues.dumps(c) if is_text and isinstance(c, int | float) else c for c in choices]
    if as_text(given.get("format")):
        schema["format"] = given["format"]
    if isinstance(given.get("default"), str | int | float):
        schema["default"] = given["default"]
    if as_text(given.get("pattern")) and _is_pattern(given["pattern"]):
        schema["pattern"] = given["pattern"]
    schema |= {
        keyword: given[keyword] for keyword in _COUNTS if type(given.get(keyword)) is int and given[keyword] >= 0
    }
    for bound, exclusive in _BOUNDS.items():
        if type(given.get(bound)) in (int, float):
            schema[exclusive if given.get(exclusive) is True else bound] = given[bound]
        if type(given.get(exclusive)) in (int, float):
            schema[exclusive] = given[exclusive]
    return schema


def _or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "allOf", "anyOf"}:
        return {"anyOf": [schema, {"type": "null"}]}
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if "type" in schema:
        schema["type"] = list(dict.fromkeys([*(as_list(schema["type"]) or [schema["type"]]), "null"]))
    return schema


@lru_cache(maxsize=1024)
def _is_pattern(text: str) -> bool:
    """Return whether Python reads a pattern. Documents hold Java's and Ruby's too."""
    if len(text) > MAX_PATTERN or "[:" in text:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(text)
    except (re.error, OverflowError, RecursionError):
        return False
    return True
