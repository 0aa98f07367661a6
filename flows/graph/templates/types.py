"""The templated types of a node's config. Pydantic parses them, so bad syntax is found when a flow is checked."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, ClassVar

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import PydanticCustomError, core_schema

from flows.graph.templates import syntax
from flows.graph.templates.interpreter import Interpreter
from flows.graph.templates.needs import Need, needs_of, proven_by
from flows.graph.templates.operators import is_number
from flows.graph.templates.values import Scope, TemplateError, as_text
from qadra.core.jsonvalues import describe


class Template:
    json_schema: ClassVar[dict[str, Any]]

    def __init__(self, source: Any) -> None:
        self.source = source
        self._parsed = {text: syntax.parse(text) for text in _strings(source) if syntax.is_template(text)}

    @property
    def is_literal(self) -> bool:
        return not self._parsed

    @property
    def names(self) -> frozenset[str]:
        """The keys of state that the template reads."""
        return frozenset().union(*(parsed.names for parsed in self._parsed.values()))

    def needs(self) -> list[Need]:
        """Return the keys of state without which the template can fail."""
        return [need for parsed in self._parsed.values() for need in needs_of(parsed)]

    def words(self, pattern: re.Pattern[str]) -> Iterator[str]:
        """Yield each match of a pattern in the parts that are templates."""
        return (word for text in self._parsed for word in pattern.findall(text))

    def _fill(self, scope: Scope) -> Any:
        interpreter = Interpreter(scope)

        def fill(part: Any) -> Any:
            if isinstance(part, str):
                return interpreter.value(self._parsed[part]) if part in self._parsed else part
            if isinstance(part, dict):
                return {as_text(fill(key)): fill(inner) for key, inner in part.items()}
            return [fill(inner) for inner in part] if isinstance(part, list) else part

        return fill(self.source)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        def read(value: Any) -> Template:
            try:
                return value if isinstance(value, cls) else cls(value)
            except TemplateError as error:
                raise PydanticCustomError("template", "{cause}", {"cause": error.message}) from None

        write = core_schema.plain_serializer_function_ser_schema(lambda template: template.source)
        return core_schema.no_info_plain_validator_function(read, serialization=write)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return dict(cls.json_schema)


class Value(Template):
    """Any JSON, whose strings are templates. One that is a whole `{{ … }}` keeps its value's type."""

    json_schema = {"x-widget": "value"}

    def render(self, scope: Scope) -> Any:
        filled = self._fill(scope)
        # A list or an object of templates can repeat one large value many times over.
        return scope.rails.clean(filled, "a template's output") if isinstance(self.source, list | dict) else filled


class Text(Template):
    """A template that gives text."""

    json_schema = {"type": "string", "x-widget": "text"}

    def __init__(self, source: Any) -> None:
        if isinstance(source, list | dict):
            raise TemplateError(f"must be text, not {describe(source)}")
        super().__init__(as_text(source))

    @property
    def is_whole(self) -> bool:
        return any(parsed.whole for parsed in self._parsed.values())

    def render(self, scope: Scope, escape: Callable[[str], str] = str) -> str:
        return self.source if self.is_literal else Interpreter(scope).text(self._parsed[self.source], escape)

    def render_marked(self, scope: Scope) -> tuple[str, list[tuple[int, int]]]:
        """Return the text, and the start and end of each value that was filled in."""
        if self.is_literal:
            return self.source, []
        pieces = Interpreter(scope).pieces(self._parsed[self.source])
        ends = accumulate(len(piece) for piece, _ in pieces)
        values = [(end - len(piece), end) for (piece, filled), end in zip(pieces, ends, strict=True) if filled]
        return "".join(piece for piece, _ in pieces), values


class Expression(Template):
    """`amount > 1000`, with or without braces. What is not a string is taken as a `Value`."""

    json_schema = {"x-widget": "expression"}

    def __init__(self, source: Any) -> None:
        if isinstance(source, str):
            self.source, self._parsed = source, {source: syntax.parse_expression(source)}
        else:
            super().__init__(source)

    def evaluate(self, scope: Scope) -> Any:
        return self._fill(scope)

    def holds(self, scope: Scope) -> bool:
        result = self.evaluate(scope)
        if isinstance(result, str):
            raise TemplateError(f"`{self.source}` gave {describe(result)}, not a boolean; compare it, as in x == 'yes'")
        return bool(result)

    def proven_keys(self) -> dict[bool, frozenset[str]]:
        """Map each outcome of `holds` to the keys that must be set for it."""
        whole = self._parsed[self.source].whole if isinstance(self.source, str) else None
        return proven_by(whole) if whole else {True: frozenset(), False: frozenset()}

    def as_list(self, scope: Scope) -> list[Any]:
        result = self.evaluate(scope)
        if not isinstance(result, list):
            raise TemplateError(f"`{self.source}` gave {describe(result)}, not a list")
        return scope.rails.clean(result, "the list of items")


class InputKey(Expression):
    """A key of state, even one with spaces or hyphens, or a path into one such as `ticket.body`."""

    json_schema = {**Expression.json_schema, "x-key-alone": True}

    def __init__(self, source: Any) -> None:
        if not isinstance(source, str):
            raise TemplateError(f"must be a key of state, not {describe(source)}")
        if re.fullmatch(r"[\w -]+", source):
            self.source, self._parsed = source, {source: syntax.parse_name(source)}
        else:
            super().__init__(source)


class Number(Template):
    """A number within bounds, or a template that gives one. Subclass it to set the bounds."""

    json_schema = {"type": ["number", "string"], "x-widget": "number"}
    least: ClassVar[float] = 0
    most: ClassVar[float] = 1e9
    whole: ClassVar[bool] = False

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if self.is_literal or not isinstance(source, str):
            self._checked(source)

    def render(self, scope: Scope) -> Any:
        return self._checked(self._fill(scope))

    def _checked(self, value: Any) -> float:
        try:
            number = float(value) if isinstance(value, str) or is_number(value) else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if not self.least <= number <= self.most or (self.whole and not number.is_integer()):
            wanted = f"a {'whole ' * self.whole}number from {self.least:,.10g} to {self.most:,.10g}"
            raise TemplateError(f"{wanted} is needed, not {describe(value)}")
        return int(number) if number.is_integer() else number


class Integer(Number):
    """A whole number from 1."""

    least = 1
    whole = True


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value if isinstance(value, list) else (*value, *value.values()):
            yield from _strings(part)
