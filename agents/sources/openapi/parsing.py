"""Reading a document's text, JSON or YAML, as a JSON value."""

import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from agents.sources.openapi.operations import MAX_DOCUMENT_BYTES
from qadra.core import jsonvalues
from qadra.core.errors import Invalid

MAX_VALUES = 5_000_000
"""Of a YAML document, in which each alias counts as all that it stands for."""

_WORDS = dict.fromkeys(["", "~", "null", "Null", "NULL"]) | {
    spelling: value for value in (True, False) for spelling in (str(value), str(value).lower(), str(value).upper())
}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,3})?")
_MERGE_KEY = "<<"


def parse(text: str) -> Any:
    if len(text.encode(errors="replace")) > MAX_DOCUMENT_BYTES:
        raise jsonvalues.TooLarge(f"it is larger than {MAX_DOCUMENT_BYTES:,} bytes")
    text = text.removeprefix("\ufeff")
    if text.lstrip().startswith("{"):
        return jsonvalues.loads(text)
    try:
        return _from_yaml(jsonvalues.clean_text(text))
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise Invalid(f"not valid YAML: {where}{error.problem}") from None
    except yaml.YAMLError:
        raise Invalid("not valid YAML: it holds a control character") from None


@dataclass(slots=True)
class _Open:
    """A mapping or a sequence whose end has not been read."""

    value: Any
    anchor: str | None = None
    values_before: int = 0
    key: str | None = None

    @property
    def wants_key(self) -> bool:
        return self.key is None and isinstance(self.value, dict)

    def add(self, value: Any, line: int) -> None:
        if isinstance(self.value, list):
            self.value.append(value)
        elif self.key is None:
            if isinstance(value, list | dict):
                raise Invalid(f"line {line}: a key must be text; put one that starts with a brace in quotes")
            self.key = str(value)
        elif self.key == _MERGE_KEY and isinstance(value, list | dict):
            for merged in value if isinstance(value, list) else [value]:
                for key, inner in merged.items() if isinstance(merged, dict) else ():
                    self.value.setdefault(key, inner)
            self.key = None
        else:
            self.value[self.key], self.key = value, None


def _from_yaml(text: str) -> Any:
    """Build the value from the parser's events.

    PyYAML's own loader follows YAML 1.1, where `on` and `NO` are booleans and `2024-01-01` is a date. It is also
    several times slower, and deep nesting overflows its C stack.
    """
    stack, values = [_Open([])], 0
    anchors: dict[str, tuple[Any, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            value, anchor, size = _scalar(event, is_key=stack[-1].wants_key), event.anchor, 1
            values += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > jsonvalues.MAX_DEPTH:
                raise jsonvalues.TooDeep(f"it is nested more than {jsonvalues.MAX_DEPTH} levels deep")
            stack.append(_Open({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor, values))
            values += 1
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = stack.pop()
            value, anchor, size = ended.value, ended.anchor, values - ended.values_before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise Invalid(f"line {_line(event)}: the alias *{event.anchor} names nothing that ends before it")
            (value, size), anchor = anchors[event.anchor], None
            values += size
        else:
            continue
        if values > MAX_VALUES:
            raise jsonvalues.TooLarge(f"with its aliases written out, it has more than {MAX_VALUES:,} values")
        if anchor:
            anchors[anchor] = value, size
        stack[-1].add(value, _line(event))
    return next(iter(stack[0].value), None)


def _scalar(event: yaml.ScalarEvent, *, is_key: bool) -> Any:
    """Return a scalar's value. As OpenAPI requires, a key is text, and only what JSON has is anything else."""
    text = event.value
    if event.style or is_key or event.tag == "tag:yaml.org,2002:str":
        return jsonvalues.clean_text(text)
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return int(text) if not number.lastindex else float(text) if math.isfinite(float(text)) else text
    return text


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 0
