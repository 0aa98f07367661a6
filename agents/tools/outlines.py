"""Shortening a large JSON Schema, for a list of tools or for a model. Calls are checked against the whole schema."""

from collections import deque
from typing import Any

from qadra.core import jsonvalues

Schema = dict[str, Any]

MAX_DESCRIPTION = 160
MAX_ENUM_BYTES = 400
MAX_LEVELS = 12
STRUCTURE_SHARE = 0.7
"""How much of the room names and types may take, before descriptions get the rest."""

_DESCRIPTION_KEY_BYTES = len(',"description":""')


def shorten(schema: Schema, max_bytes: int) -> Schema:
    """Return the schema, or if it is too large an outline of it, which accepts all that the schema does.

    The outline is filled in from the top, a level at a time. A part for which there is no room has only its type.
    """
    return schema if jsonvalues.size(schema) <= max_bytes else _Outline(schema, max_bytes).build()


class _Outline:
    def __init__(self, root: Schema, max_bytes: int) -> None:
        self._root, self._max_bytes = root, max_bytes

    def build(self) -> Schema:
        outline = _stub(self._root)
        used, shown = jsonvalues.size(outline), []
        queue = deque([(outline, self._root, 0)])
        while queue:
            stub, whole, level = queue.popleft()
            shown.append((stub, whole))
            # The arguments themselves, and a body's fields, matter more than any description.
            room = self._max_bytes * (1 if level < 2 else STRUCTURE_SHARE) - used
            if level >= MAX_LEVELS or _least_size(whole) > room:
                continue
            keywords, parts = self._inside(whole)
            if keywords and (size := jsonvalues.size(keywords)) <= room:
                stub |= keywords
                used += size
                queue.extend((inner_stub, inner, level + 1) for inner_stub, inner in parts)
        for stub, whole in shown:
            if used + _DESCRIPTION_KEY_BYTES >= self._max_bytes:
                break
            if isinstance(text := whole.get("description"), str):
                size = jsonvalues.size(text := _clip(text)) + _DESCRIPTION_KEY_BYTES
                if used + size <= self._max_bytes:
                    stub["description"], used = text, used + size
        return outline

    def _inside(self, whole: Schema) -> tuple[Schema, list[tuple[Schema, Schema]]]:
        """Return the keywords that say what a part holds, with a stub for each inner part, and those parts."""
        keywords: Schema = {}
        parts = []

        def stub_of(given: Any) -> Schema:
            parts.append((stub := _stub(inner := self._resolve(given)), inner))
            return stub

        if isinstance(properties := whole.get("properties"), dict):
            required = set(whole["required"]) if isinstance(whole.get("required"), list) else set()
            names = sorted(properties, key=lambda name: name not in required)  # which are then filled in first
            keywords["properties"] = {name: stub_of(properties[name]) for name in names}
        if isinstance(whole.get("required"), list):
            keywords["required"] = whole["required"]
        if (others := whole.get("additionalProperties")) is not None and "patternProperties" not in whole:
            keywords["additionalProperties"] = others if isinstance(others, bool) else stub_of(others)
        if isinstance(whole.get("items"), dict) and "prefixItems" not in whole:
            keywords["items"] = stub_of(whole["items"])
        for keyword, branches in (("allOf", whole.get("allOf")), ("anyOf", whole.get("anyOf") or whole.get("oneOf"))):
            if isinstance(branches, list):
                keywords[keyword] = [stub_of(branch) for branch in branches]
        if "enum" in whole and jsonvalues.size(whole["enum"]) <= MAX_ENUM_BYTES:
            keywords["enum"] = whole["enum"]
        return keywords, parts

    def _resolve(self, part: Any) -> Schema:
        if not isinstance(part, dict):
            return {}
        if not isinstance(reference := part.get("$ref"), str):
            return part
        section, _, name = reference.removeprefix("#/").partition("/")
        target = definitions.get(name) if isinstance(definitions := self._root.get(section), dict) else None
        described = {"description": part["description"]} if "description" in part else {}
        return target | described if isinstance(target, dict) else described


def _stub(whole: Schema) -> Schema:
    stub = {"type": whole["type"]} if "type" in whole else {}
    return stub | {"items": {}} if whole.get("type") == "array" else stub  # OpenAI refuses an array without `items`


def _least_size(whole: Schema) -> int:
    """Return a quick lower bound of the bytes that a part's keywords take."""
    properties = whole.get("properties")
    return 15 + (sum(map(len, properties)) + 6 * len(properties) if isinstance(properties, dict) else 0)


def _clip(text: str) -> str:
    return text if len(text) <= MAX_DESCRIPTION else text[:MAX_DESCRIPTION].rsplit(" ", 1)[0] + "…"
