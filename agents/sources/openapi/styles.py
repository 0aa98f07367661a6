"""The styles in which OpenAPI writes a value in a path, a query, a header or a form."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from agents.sources.openapi.document import as_text
from agents.sources.openapi.operations import Style
from qadra.connections.forms import as_word, nested
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

Escape = Callable[[str], str]

JSON = Style(name="json")

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_OF_PLACE = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "deepObject", *_DELIMITERS),
    "header": ("simple",),
    "cookie": ("form",),
}
_OF_COLLECTION_FORMAT = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def of_parameter(parameter: dict[str, Any], place: str) -> Style:
    """Return the style of a parameter of OpenAPI 3."""
    name = as_text(parameter.get("style")) or _OF_PLACE[place][0]
    if name not in _OF_PLACE[place]:
        if name not in ("form", "simple"):  # these two are often mixed up, and mean the place's own
            raise Invalid(f'the style "{name[:40]}" is not one for the {place}')
        name = _OF_PLACE[place][0]
    explode = parameter.get("explode", name == "form") is True
    return Style(name=name, explode=explode, allows_reserved=parameter.get("allowReserved") is True)


def of_field(encoding: dict[str, Any]) -> Style | None:
    """Return the style that a form's `encoding` gives a field, if it gives one."""
    if encoding.keys() & {"style", "explode", "allowReserved"}:
        return of_parameter(encoding, "query")
    return JSON if as_text(encoding.get("contentType")).endswith("json") else None


def of_swagger(parameter: dict[str, Any]) -> Style:
    given, usual = as_text(parameter.get("collectionFormat")), _OF_PLACE.get(parameter["in"], ("form",))[0]
    return Style(name=_OF_COLLECTION_FORMAT.get(given, usual), explode=given == "multi")


def percent_encode(text: str) -> str:
    return quote(text, safe="")


def inline(name: str, value: Any, style: Style, escape: Escape) -> str:
    """Write a value as one text, for a path or a header."""
    if style.name == "json":
        return escape(jsonvalues.dumps(value))
    if style.name == "matrix":
        written = pairs(name, value, Style(explode=style.explode), escape)
        return "".join(f";{escape(key)}={text}" if text else f";{escape(key)}" for key, text in written)
    prefix = "." if style.name == "label" else ""
    if not style.explode:
        return prefix + _joined(value, style, escape)
    if isinstance(value, dict):
        return prefix + (prefix or ",").join(f"{escape(key)}={escape(as_word(value[key]))}" for key in value)
    return prefix + (prefix or ",").join(escape(as_word(item)) for item in _items(value))


def pairs(name: str, value: Any, style: Style, escape: Escape) -> Iterator[tuple[str, str]]:
    """Write a value as keys and escaped texts, for a query, a cookie or a form. A null gives none."""
    if value is None:
        return
    if style.name == "json":
        yield name, escape(jsonvalues.dumps(value))
    elif style.name == "deepObject":
        yield from _nested(name, value, escape)
    elif not style.explode:
        if value not in ([], {}):
            yield name, _joined(value, style, escape)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _nested(key, inner, escape) if isinstance(inner, dict) else pairs(key, inner, style, escape)
    else:
        yield from ((name, escape(as_word(item))) for item in _items(value) if item is not None)


def _nested(name: str, value: Any, escape: Escape) -> Iterator[tuple[str, str]]:
    return ((key, escape(text)) for key, text in nested(name, value))


def _joined(value: Any, style: Style, escape: Escape) -> str:
    delimiter = escape(_DELIMITERS[style.name]) if style.name in _DELIMITERS else ","
    return delimiter.join(escape(as_word(item)) for item in _items(value))


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [each for pair in value.items() for each in pair]
    return value if isinstance(value, list) else [value]
