"""Parsing a template or an expression, and refusing what the interpreter does not run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import jinja2
from jinja2 import nodes

from flows.graph.templates.filters import ENVIRONMENT, FILTERS, TESTS
from flows.graph.templates.values import TemplateError
from qadra.core.errors import did_you_mean

MAX_LENGTH = 200_000
MAX_DEPTH = 100

_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Assign),
    *(nodes.Const, nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Name),
    *(nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.BinExpr, nodes.UnaryExpr, nodes.Concat),
    *(nodes.Compare, nodes.Operand, nodes.CondExpr, nodes.Filter, nodes.Test, nodes.Call, nodes.Keyword),
)
_STRING_OR_BRACE = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}]""", re.DOTALL)
_KEYWORDS = {"true", "false", "none", "True", "False", "None", "not"}
_FILTER_FOR_METHOD = {"strip": "trim", "keys": "list", "get": "default(…)"}


@dataclass(frozen=True, slots=True)
class Parsed:
    body: list[nodes.Node]
    whole: nodes.Expr | None
    """The expression, when the template is one `{{ … }}` and nothing else."""
    names: frozenset[str]
    """The keys of state that the template reads."""


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def is_readable(key: str) -> bool:
    """Return whether a template can spell a key of state."""
    return key.isidentifier() and key not in _KEYWORDS


@lru_cache(maxsize=8192)
def parse(source: str) -> Parsed:
    if len(source) > MAX_LENGTH:
        raise TemplateError(f"a template can be at most {MAX_LENGTH:,} characters long")
    try:
        tree = ENVIRONMENT.parse(source)
    except jinja2.TemplateSyntaxError as error:
        line = f" on line {error.lineno}" if "\n" in source else ""
        cause = str(error.message).replace("'end of print statement'", "end of the expression")
        raise TemplateError(f"bad template syntax{line}: {cause}") from None
    except RecursionError:
        raise TemplateError("the template is nested too deeply") from None
    except ValueError:
        raise TemplateError("a number in the template has too many digits") from None
    for node in tree.body:
        _check(node, 0)
    names = frozenset(_free_names(tree, frozenset({"null"})))
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return Parsed(tree.body, only, names)
    return Parsed(tree.body, None, names)


def parse_expression(source: str) -> Parsed:
    if not source.strip():
        raise TemplateError("the expression is empty")
    parsed = parse(f"{{{{ {_without_braces(source)} }}}}")
    if parsed.whole is None:
        raise TemplateError("bad template syntax: this must be one expression, such as amount > 1000")
    return parsed


def parse_name(name: str) -> Parsed:
    return Parsed([], nodes.Name(name, "load"), frozenset({name}))


def assigned_names(target: nodes.Node) -> frozenset[str]:
    """Return the names that the target of a `for` or a `set` binds."""
    return frozenset(name.name for name in (target, *target.find_all(nodes.Name)) if isinstance(name, nodes.Name))


def _free_names(node: nodes.Node, bound: frozenset[str]) -> Iterator[str]:
    """Yield each name that is read outside any `for` that binds it."""
    match node:
        case nodes.Name(name=name, ctx="load") if name not in bound:
            yield name
        case nodes.For():
            inside = bound | assigned_names(node.target) | {"loop"}
            for part in (node.iter, *node.else_):
                yield from _free_names(part, bound)
            for part in filter(None, (node.test, *node.body)):
                yield from _free_names(part, inside)
        case _:
            for part in node.args if isinstance(node, nodes.Call) else node.iter_child_nodes():
                yield from _free_names(part, bound)


def _without_braces(source: str) -> str:
    """Turn each `{{ x }}` in an expression into `(x)`. The braces only group, and no value is pasted in as source."""
    pieces: list[str] = []
    doubled: list[bool] = []
    position = 0
    while matched := _STRING_OR_BRACE.search(source, position):
        pieces.append(source[position : matched.start()])
        token, position = matched.group(), matched.end()
        if token == "{":
            doubled.append(source.startswith("{", position))
            if doubled[-1]:
                token, position = "(", position + 1
        elif token == "}":
            if doubled and doubled.pop() and source.startswith("}", position):
                token, position = ")", position + 1
        elif "{{" in token:
            raise TemplateError(f"braces inside quotes are never filled in; write {_suggested_source(source)}")
        pieces.append(token)
    return "".join([*pieces, source[position:]])


def _suggested_source(source: str) -> str:
    def unquoted(matched: re.Match[str]) -> str:
        if "{{" not in (token := matched.group()):
            return token
        parts = re.split(r"\{\{([^{}]*)\}\}", token[1:-1])
        terms = (part.strip() if i % 2 else f"{token[0]}{part}{token[0]}" for i, part in enumerate(parts) if part)
        return " ~ ".join(terms)

    return _STRING_OR_BRACE.sub(unquoted, source)


def _check(node: nodes.Node, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TemplateError("the template is nested too deeply")
    match node:
        case nodes.Filter(name=name) if name not in FILTERS:
            raise TemplateError(f'there is no filter "{name}"{did_you_mean(name, FILTERS)}')
        case nodes.Test(name=name) if name not in TESTS:
            raise TemplateError(f'there is no test "{name}"{did_you_mean(name, TESTS)}')
        case nodes.Call(node=nodes.Getattr(attr=name)):
            instead = _FILTER_FOR_METHOD.get(name, name if name in FILTERS else "upper")
            raise TemplateError(f"a template cannot call .{name}(); use a filter, as in value | {instead}")
        case nodes.Call(node=called, kwargs=keywords) if keywords or getattr(called, "name", "") != "range":
            raise TemplateError("range(…) is the only function; use a filter, as in items | length")
        case nodes.For(recursive=True):
            raise TemplateError("a for loop cannot be recursive")
    if not isinstance(node, _ALLOWED):
        raise TemplateError("a template may use only the statements if, for and set NAME = …")
    if getattr(node, "dyn_args", None) or getattr(node, "dyn_kwargs", None):
        raise TemplateError("a template cannot spread arguments with * or **")
    for child in node.iter_child_nodes():
        _check(child, depth + 1)
