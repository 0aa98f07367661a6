"""A JSON Schema as lines. A field is known by its path, because the names of components are private."""

import json


def lines(owner, schema, *, document=None, is_input):
    """Gives a line for each type that each field may have, and for an input its defaults and what it requires.

    References lead into `document`, which by default is the schema itself.
    """

    def walk(path, part, seen):
        name = f"{owner} {path}".strip()
        if reference := part.get("$ref"):
            if reference in seen:
                yield f"{name}: recursive"
            else:
                beside = {key: value for key, value in part.items() if key != "$ref"}
                yield from walk(path, _resolve(document or schema, reference) | beside, seen | {reference})
            return
        if is_input and part.get("default") is not None:
            yield f"{name} defaults to {json.dumps(part['default'], sort_keys=True)}"
        alternatives = [*part.get("anyOf", ()), *part.get("oneOf", ()), *part.get("allOf", ())]
        for alternative in alternatives:
            yield from walk(path, alternative, seen)
        if not alternatives:
            yield from (f"{name}: {kind}" for kind in _types(part))
        for key, field in part.get("properties", {}).items():
            yield from walk(f"{path}.{key}" if path else key, field, seen)
        if is_input:
            yield from (f"{name} requires {key}" for key in part.get("required", ()))
        for keyword, step in (("items", "[]"), ("additionalProperties", "{}")):
            if isinstance(inner := part.get(keyword), dict) and inner:
                yield from walk(path + step, inner, seen)

    return walk("", schema, frozenset())


def _types(part):
    if values := part.get("enum") or ([part["const"]] if "const" in part else []):
        return [json.dumps(value) for value in values]
    kinds = part.get("type", "any")
    form = f" ({part['format']})" if "format" in part else ""
    return [kind + form for kind in ([kinds] if isinstance(kinds, str) else kinds)]


def _resolve(document, reference):
    for key in reference.split("/")[1:]:
        document = document[key]
    return document
