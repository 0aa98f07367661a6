"""Turning a document into operations, each with the schema of its tool's arguments."""

import hashlib
import html
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from agents.sources.openapi import bodies, names, parsing, styles
from agents.sources.openapi.document import Document, as_list, as_object, as_text
from agents.sources.openapi.operations import BODY, PLACEHOLDER, Conversion, Converted, Operation, Parameter
from agents.sources.openapi.reserved import Reserved
from agents.sources.openapi.schemas import Schema, SchemaConverter
from agents.tools import outlines
from qadra.connections import HEADER_NAME
from qadra.core import jsonvalues
from qadra.core.errors import Invalid, first_few

MAX_OPERATIONS = 5_000
MAX_SCHEMA_BYTES = 1_000_000
MAX_TOTAL_BYTES = 100_000_000
"""Of all the operations, in each of which a part that they share is written out."""
MAX_PARAMETERS = 1_000
MAX_SECONDS = 60
MAX_PATH = 2_000
MAX_DESCRIPTION = 1_000
LISTED_BYTES = 3_000_000
"""Schemas that come to more than this are shortened in lists, each to its share."""

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
_PLACES = ("path", "query", "header", "cookie")
_TAG = re.compile(r"</?(?:p|a|b|i|em|strong|code|br|ul|ol|li|span|div)\b[^<>]*>")


def convert(text: str) -> Conversion:
    """Convert a document. One that offers nothing is refused, and an operation that cannot be offered is reported."""
    return _Converter(Document(parsing.parse(text))).run()


class _Converter:
    def __init__(self, document: Document) -> None:
        self._document, self._schemas, self._reserved = document, SchemaConverter(document), Reserved(document)
        self._result = Conversion(title=document.title, base_path=document.base_path)
        self._bytes = 0

    def run(self) -> Conversion:
        result, found = self._result, dict(self._routes())
        if len(found) > MAX_OPERATIONS:
            raise Invalid(f"it has {len(found):,} operations, and the most is {MAX_OPERATIONS:,}")
        ids = {route: as_object(given).get("operationId") for route, (given, _) in found.items()}
        assigned = names.assign({route: str(id) if isinstance(id, str | int) else "" for route, id in ids.items()})
        taken, deadline = set(), time.thread_time() + MAX_SECONDS
        for route, (given, shared) in found.items():
            try:
                if (name := assigned[route]) in taken:
                    raise Invalid(f'another operation has its name, "{name}"')
                result.operations.append(self._convert(name, route, given, shared))
                taken.add(name)
            except Invalid as error:
                self._schemas.take_definitions()
                result.problems.append(f"{_label(route)} is left out: {error.message}")
            if self._bytes > MAX_TOTAL_BYTES:
                raise jsonvalues.TooLarge(f"its operations' schemas come to more than {MAX_TOTAL_BYTES:,} bytes")
            if time.thread_time() > deadline:
                raise Invalid(f"converting its operations takes more than {MAX_SECONDS} s")
        if not result.operations:
            raise Invalid(f"it has no operation that can be offered. {first_few(result.problems, 3)}".rstrip(". "))
        for each in result.operations if self._bytes > LISTED_BYTES else ():
            each.outline = outlines.shorten(each.schema, LISTED_BYTES // len(result.operations))
        return result

    def _routes(self) -> Iterator[tuple[names.Route, tuple[dict[str, Any], list[Any]]]]:
        """Yield each operation's route, with its definition and the parameters that it shares with its path."""
        for path, given in as_object(self._document.root.get("paths")).items():
            if path.startswith("x-"):
                continue
            try:
                item = self._document.resolve(given)
            except Invalid as error:
                self._result.problems.append(f"{path[:200]} is left out: {error.message}")
                continue
            for method in (method for method in item if method.lower() in _METHODS):
                yield (method.upper(), path), (item[method], as_list(item.get("parameters")))

    def _convert(self, name: str, route: names.Route, given: Any, shared: list[Any]) -> Converted:
        method, path = route[0], _checked_path(route[1])
        if method == "TRACE":
            raise Invalid("a TRACE only echoes the request, with its credentials")
        if not isinstance(given, dict) or "$ref" in given:
            raise Invalid("its definition is not an object of its own")
        declared = self._parameters(path, [*shared, *as_list(given.get("parameters"))])
        offered = [
            each for each in declared if each["in"] == "body" or not self._reserved.has_parameter(each, declared)
        ]
        credentials = {each["name"] for each in declared if each["in"] in ("query", "formData") and each not in offered}
        body = self._body(method, given, offered)
        arguments = _by_argument([each for each in offered if each["in"] in _PLACES], has_body=body is not None)
        parameters, properties = {}, {}
        for argument, parameter in arguments.items():
            parameters[argument], properties[argument] = self._parameter(parameter)
        required = [argument for argument, each in arguments.items() if each.get("required") is True]
        if body:
            properties[BODY] = body.schema
            required += [BODY] * body.is_required
            credentials.update(body.credentials)
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        definitions, problems = self._schemas.take_definitions()
        self._result.problems += [f"{_label(route)} is checked only in part: {problem}" for problem in problems[:1]]
        summary, description = _plain(given.get("summary"))[:200], _plain(given.get("description"))
        operation = Operation(
            method=method,
            path=path,
            summary=summary,
            description=("Deprecated. " * (given.get("deprecated") is True) + description).strip(),
            parameters=parameters,
            body=body.body if body else None,
            credentials=sorted({name.lower() for name in credentials} | self._reserved.in_query),
        )
        return self._measured(name, operation, schema | ({"$defs": definitions} if definitions else {}))

    def _measured(self, name: str, operation: Operation, schema: Schema) -> Converted:
        written = (operation.model_dump_json(exclude_defaults=True) + jsonvalues.dumps(schema)).encode()
        self._bytes += len(written)
        if len(written) > MAX_SCHEMA_BYTES:
            raise Invalid(f"its schema is larger than {MAX_SCHEMA_BYTES:,} bytes")
        digest = hashlib.sha256(written).hexdigest()
        return Converted(name=name, operation=operation, schema=schema, digest=digest)

    def _parameters(self, path: str, given: list[Any]) -> list[dict[str, Any]]:
        """Return an operation's parameters. Its path says which are in the path, whatever is declared."""
        if len(given) > MAX_PARAMETERS:
            raise Invalid(f"it has more than {MAX_PARAMETERS:,} parameters")
        in_path = {("path", name): {"in": "path", "name": name} for name in PLACEHOLDER.findall(path)}
        found: dict[tuple[str, str], dict[str, Any]] = {key: each | {"required": True} for key, each in in_path.items()}
        for parameter in map(self._document.resolve, given):
            place, name = as_text(parameter.get("in")), as_text(parameter.get("name"))
            if not name or place not in (*_PLACES, "body", "formData"):
                raise Invalid(f'the parameter "{name[:100]}" lacks a name or a known place')
            if place in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
                raise Invalid(f'"{name[:100]}" cannot name a {place}')
            if place != "path":
                found[place, name.lower() if place == "header" else name] = parameter
            elif (place, name) in in_path:
                found[place, name] = parameter | {"required": True}
        return list(found.values())

    def _parameter(self, given: dict[str, Any]) -> tuple[Parameter, Schema]:
        if self._document.is_swagger:
            style, declared = styles.of_swagger(given), given.get("schema") or given
        elif content := as_object(given.get("content")):
            media_type, media = next(iter(content.items()))
            style = styles.JSON if "json" in media_type else styles.of_parameter({}, given["in"])
            declared = as_object(media).get("schema")
        else:
            style, declared = styles.of_parameter(given, given["in"]), given.get("schema")
        declared = self._schemas.resolve(declared) or {"type": ["string", "number", "boolean"]}
        if description := as_text(given.get("description")):
            declared = declared | {"description": description}
        return Parameter(name=given["name"], place=given["in"], style=style), self._schemas.convert(declared)

    def _body(self, method: str, given: dict[str, Any], parameters: list[dict[str, Any]]) -> bodies.BodyArgument | None:
        if "requestBody" in given:
            body = bodies.from_request_body(self._document.resolve(given["requestBody"]), self._schemas)
        else:
            consumes = as_list(given.get("consumes", self._document.root.get("consumes")))
            body = bodies.from_parameters(parameters, consumes, self._schemas)
        is_empty = body and body.schema.get("additionalProperties") is False and not body.schema.get("properties")
        return None if is_empty and method in ("GET", "HEAD") else body  # Stripe gives every GET an empty form


def _checked_path(given: str) -> str:
    """Return a path without its fragment, by which some documents tell two operations on one path apart."""
    path = given.partition("#")[0]
    segments = re.split(r"[/\\]", unquote(path.partition("?")[0]))
    if not path.startswith("/") or path.startswith("//") or {".", ".."} & set(segments) or not path.isprintable():
        raise Invalid("its path does not lead under the connection's URL")
    if len(path) > MAX_PATH:
        raise Invalid(f"its path is longer than {MAX_PATH:,} characters")
    return path


def _by_argument(parameters: list[dict[str, Any]], *, has_body: bool) -> dict[str, dict[str, Any]]:
    """Name each parameter's argument. If a name is in two places, the later place goes before it, as in `query_id`."""
    own_names = {each["name"] for each in parameters}
    found: dict[str, dict[str, Any]] = {}
    for parameter in sorted(parameters, key=lambda each: _PLACES.index(each["in"])):
        name = parameter["name"]
        while name in found or (has_body and name == BODY) or (name != parameter["name"] and name in own_names):
            name = f"{parameter['in']}_{name}"
        found[name] = parameter
    return found


def _plain(text: Any) -> str:
    """Return the start of a description, on one line and without its HTML."""
    return " ".join(html.unescape(_TAG.sub("", as_text(text)[: 4 * MAX_DESCRIPTION])).split())[:MAX_DESCRIPTION]


def _label(route: names.Route) -> str:
    return " ".join(route)[:200]
