"""Checks of a tool's schema, and of the request that sample arguments become. They use none of Qadra's code."""

import json
import re
from dataclasses import dataclass
from email import message_from_bytes
from functools import cache, partial, reduce
from urllib.parse import parse_qsl, unquote

import hypothesis

AWKWARD = "a b&c=d+e/f%2F?#é"
OPTIONAL_LEVELS = 7
"""Below this, a sample has only what is required, so that a recursive schema's ends."""

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
_CREDENTIALS = ("token", "api_key", "client_secret")
_DELIMITERS = {
    "csv": ",",
    "ssv": " ",
    "tsv": "\t",
    "pipes": "|",
    "form": ",",
    "spaceDelimited": " ",
    "pipeDelimited": "|",
}


def sample(schema, root, level=0):
    """Return a value that fits a schema, with every property, and with text that needs escaping wherever it may be."""
    if "$ref" in schema:
        return sample(root["$defs"][schema["$ref"].rpartition("/")[2]], root, level)
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema and "properties" not in schema:
        return sample(schema["anyOf"][0], root, level)
    if "allOf" in schema:
        parts = [sample(part, root, level) for part in schema["allOf"]]
        return reduce(dict.__or__, parts) if all(isinstance(part, dict) for part in parts) else parts[0]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind if isinstance(kind, str) else kind[0]:
        case "object":
            wanted = schema.get("required", []) + list(schema.get("properties", ())) * (level < OPTIONAL_LEVELS)
            value = {name: sample(schema.get("properties", {}).get(name, {}), root, level + 1) for name in wanted}
            others = schema.get("additionalProperties", "properties" not in schema)
            return value | ({"a key": sample({} if others is True else others, root, level + 1)} if others else {})
        case "array":
            amount = max(min(2 * (level < OPTIONAL_LEVELS), schema.get("maxItems", 2)), schema.get("minItems", 0))
            return [sample(schema.get("items", {}), root, level + 1) for _ in range(amount)]
        case "integer":
            return int(min(schema.get("minimum", schema.get("exclusiveMinimum", 6)) + 1, schema.get("maximum", 1e9)))
        case "number":
            return min(schema.get("minimum", schema.get("exclusiveMinimum", 6)) + 0.5, schema.get("maximum", 1e9))
        case "boolean":
            return level % 2 == 0
    least, most = schema.get("minLength", 1), schema.get("maxLength", 1000)
    return _matching(schema["pattern"], least, most) if "pattern" in schema else AWKWARD.ljust(least, "x")[:most]


@cache
def _matching(pattern, least, most):
    texts = hypothesis.strategies.from_regex(pattern, fullmatch=True)
    settings = hypothesis.settings(database=None, derandomize=True)
    return hypothesis.find(texts, lambda text: least <= len(text) <= most and text.isprintable(), settings=settings)


def _resolved(document, part):
    while "$ref" in part:
        part = reduce(lambda within, key: within[key], part["$ref"].split("/")[1:], document)
    return part


def _is_credential(name, declared):
    return name == "api_key" or (name == "token" and declared.get("description", "").startswith("Auth"))


def operations(document):
    resolved = partial(_resolved, document)
    for path, item in document["paths"].items():
        for method in filter(item.__contains__, _METHODS):
            parameters = [resolved(each) for each in (*item.get("parameters", ()), *item[method].get("parameters", ()))]
            if "swagger" in document:
                parameters = [{"collectionFormat": "csv"} | each for each in parameters]
            content = resolved(item[method].get("requestBody", {})).get("content", {})
            consumes = item[method].get("consumes", document.get("consumes", []))
            yield Operation(document, method.upper(), path, parameters, content, consumes)


@dataclass
class Operation:
    document: dict
    method: str
    path: str
    parameters: list
    content: dict
    consumes: list

    @property
    def route(self):
        return f"{self.method} {self.path}"

    def check_schema(self, schema):
        """Assert that a tool's schema says what the document does. Samples are made from it, so they would not tell."""
        compare, offered = partial(self._compare, schema.get("$defs", {}), set()), schema["properties"]
        for each in self.parameters:
            name, within = ("body" if each["in"] == "body" else each["name"]), schema
            if each["in"] == "formData":
                within = offered.get("body", {"properties": {}})
            elif f"{each['in']}_{name}" in offered:
                name = f"{each['in']}_{name}"
            if name not in within["properties"]:
                assert name in _CREDENTIALS, name
                continue
            assert not _is_credential(name, each), name
            assert (name in within.get("required", ())) == each.get("required", False), name
            compare(each.get("schema", each), within["properties"][name], name)
        if self.content and "body" in offered:
            media = self.content.get("application/json") or next(iter(self.content.values()))
            compare(media.get("schema", {}), offered["body"], "body")

    def _compare(self, definitions, seen, declared, offered, where):
        compare, declared = partial(self._compare, definitions, seen), _resolved(self.document, declared)
        if offered.get("anyOf", [])[1:] == [{"type": "null"}]:
            offered = offered["anyOf"][0]
        if "$ref" in offered:
            if (name := offered["$ref"].rpartition("/")[2]) in seen:
                return
            seen.add(name)
            if not (offered := definitions[name]):  # it is past the limit on what is checked of one operation
                return
        if declared.get("type") == "file" or declared.get("format") == "binary":
            return
        kinds = offered.get("type")
        assert declared.get("type") in (None, kinds, *(kinds if isinstance(kinds, list) else ())), where
        for name, inner in declared.get("properties", {}).items():
            if not (_resolved(self.document, inner).get("readOnly") or _is_credential(name, inner)):
                assert name in offered.get("properties", ()), f"{where}.{name}"
                assert (name in offered.get("required", ())) == (name in declared.get("required", ())), where
                compare(inner, offered["properties"][name], f"{where}.{name}")
        if "items" in declared:
            compare(declared["items"], offered["items"], f"{where}[]")
        for keyword, written in (("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")):
            for branches in zip(declared[keyword], offered[written], strict=True) if keyword in declared else ():
                compare(*branches, where)

    def check(self, arguments, request):
        """Assert that a request holds these arguments and no more. Return how many credentials were not arguments."""
        assert request.method == self.method
        withheld = [each for each in self.parameters if self._value(each, arguments) is None and each["in"] != "body"]
        assert all(each["name"] in _CREDENTIALS for each in withheld), withheld

        def given(place):
            found = (each for each in self.parameters if each["in"] == place and each not in withheld)
            return [(each, self._value(each, arguments)) for each in found]

        names = re.findall("{(.*?)}", self.path)
        in_path = re.fullmatch("([^/]+)".join(map(re.escape, re.split("{.*?}", self.path))), request.path)
        assert in_path, request.path
        sent = dict(zip(names, map(unquote, in_path.groups()), strict=True))
        assert sent == {each["name"]: _as_sent(value) for each, value in given("path")}, request.path
        for each, value in given("header"):
            assert request.headers[each["name"]].encode("latin-1").decode() == _as_sent(value), each
        _check_pairs(parse_qsl(request.query, keep_blank_values=True), given("query"))
        is_parameter = any(each["name"] == "body" for each, _ in given("query")) and "query_body" not in arguments
        self._check_body(None if is_parameter else arguments.get("body"), request, given("formData"))
        return len(withheld)

    def _value(self, parameter, arguments):
        name, place = parameter["name"], parameter["in"]
        if place == "formData":
            return arguments.get("body", {}).get(name)
        return arguments.get(f"{place}_{name}", arguments.get(name))

    def _check_body(self, value, request, fields):
        media_type = request.headers.get_content_type()
        if value is None:
            forms = [media.get("schema", {}) for media in self.content.values()]
            assert not request.body
            assert not any(each.get("properties") or "$ref" in each for each in forms)
            assert not any(each["in"] == "body" for each in self.parameters)
            return
        assert media_type in (self.content or self.consumes or [media_type]), media_type
        if media_type.endswith("json"):
            assert json.loads(request.body) == value
            return
        if "form" not in media_type:
            assert request.body.decode() == value
            return
        if self.content:
            encoding = self.content[media_type].get("encoding", {})
            fields = [({"name": name, "in": "body"} | encoding.get(name, {}), each) for name, each in value.items()]
        if media_type == "multipart/form-data":
            whole = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body
            pairs = [
                (part.get_param("name", header="content-disposition"), part.get_payload(decode=True).decode())
                for part in message_from_bytes(whole).get_payload()
            ]
        else:
            pairs = parse_qsl(request.body.decode("ascii"), keep_blank_values=True)
        _check_pairs(pairs, fields)


def _check_pairs(pairs, fields):
    """Decode a query's or a form's pairs as a server would, field by field, and leave none over."""
    for declared, value in fields:
        name, style = declared["name"], declared.get("collectionFormat") or declared.get("style", "form")
        own = [(key, text) for key, text in pairs if key == name or key.startswith(f"{name}[")]
        pairs, texts = [pair for pair in pairs if pair not in own], [text for _, text in own]
        is_exploded = style == "multi" or declared.get("explode", style == "form")
        if style == "deepObject":
            decoded, expected = _unbracketed(own).get(name), _as_sent(value)
        elif isinstance(value, dict):
            decoded, expected = [json.loads(text) for text in texts], [value]
        elif isinstance(value, list):
            items = texts if is_exploded else [item for text in texts for item in text.split(_DELIMITERS[style])]
            assert is_exploded or len(texts) <= 1, name
            is_json = any(isinstance(item, dict | list) for item in value)
            decoded, expected = ([*map(json.loads, items)], value) if is_json else (items, [*map(_as_sent, value)])
        else:
            decoded, expected = texts, [_as_sent(value)]
        assert decoded == expected, (name, decoded, expected)
    assert not pairs, pairs


def _unbracketed(pairs):
    tree = {}
    for key, text in pairs:
        *parents, last = key.replace("]", "").split("[")
        within = reduce(lambda node, name: node.setdefault(name, {}), parents, tree)
        assert last not in within, key
        within[last] = text
    return tree


def _as_sent(value):
    """Return a value as a form can hold it: leaves are text, a list has its indexes as keys, and nothing is empty."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {str(key): sent for key, inner in items if (sent := _as_sent(inner)) is not None} or None
    return value if isinstance(value, str) else json.dumps(value)
