"""What a Code node will fail on, found from its source. `sandbox_names.json` lists the names that the sandbox has."""

import ast
import builtins
import codecs
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from flows.nodes.code_source import Source
from qadra.core.errors import did_you_mean

NAMES_FILE = Path(__file__).with_name("sandbox_names.json")
MAX_WARNINGS = 20
MAX_HINTS = 3
"""How many names get a "did you mean", each of which is compared with every other name."""

LACKED_METHODS = frozenset(
    {
        *("translate", "maketrans", "format_map", "to_bytes", "from_bytes", "isocalendar", "timetuple"),
        *("difference_update", "intersection_update", "symmetric_difference_update", "utcnow", "utcfromtimestamp"),
        *("fromisocalendar", "utctimetuple", "lastgroup", "lastindex", "groupindex", "subn", "__dict__"),
    }
)
OUTSIDE = frozenset(
    {
        *("open", "os.environ", "os.getenv", "os.listdir", "os.stat", "os.mkdir", "os.makedirs", "os.remove"),
        *("os.urandom", "os.rmdir", "os.unlink", "os.scandir", "os.path.exists", "os.path.isfile", "os.path.isdir"),
        *("os.rename", "os.replace", "os.path.getsize"),
    }
)
"""Names that the sandbox has, and whose use it refuses."""
LACKED_OPTIONS = {
    "dataclasses.dataclass": ("order", "slots", "kw_only", "unsafe_hash"),
    "json.loads": ("object_hook", "object_pairs_hook", "strict"),
    "json.dumps": ("cls",),
}
EAGER = ("zip", "enumerate", "reversed", "re.finditer")
"""What gives a list in the sandbox and an iterator in Python, as a generator expression does too."""
ENCODINGS = ("utf-8", "ascii", "utf-16", "utf-32")

_LACKED_SYNTAX: dict[type[ast.AST], str] = {
    ast.Yield: "`yield`; build a list and return it",
    ast.YieldFrom: "`yield from`; build a list and return it",
    ast.Delete: "`del`; use `.pop(…)`",
    ast.AsyncFor: "`async for`; use `for`",
    ast.AsyncWith: "`async with`; leave it out",
    ast.TryStar: "`except*`; use `except`",
}
_LACKED_CALLS = {"datetime.datetime.today": "use `now`", "typing.TypeVar": "do without it"}
_METHODS = {
    kind.__name__: {name for name, member in vars(kind).items() if type(member) is type(str.lower) and name[0] != "_"}
    for kind in (str, bytes, int, float, list, tuple, set, dict)
}
_EXCEPTIONS = {name for name, each in vars(builtins).items() if isinstance(each, type) and issubclass(each, Exception)}
_TAKING_A_KEY = ("sorted", "min", "max", "itertools.groupby")
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_SLEEPS = ("time.sleep", "asyncio.sleep")


def misfits(tree: ast.Module, given: Collection[str]) -> Iterator[str]:
    """Yield why `main` cannot be called with keyword arguments of these names."""
    main = [each for each in tree.body if isinstance(each, ast.FunctionDef) and each.name == "main"][-1]
    if main.decorator_list:
        return
    signature = main.args
    positional = [*signature.posonlyargs, *signature.args]
    required = positional[: len(positional) - len(signature.defaults)]
    required += [each for each, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if not default]
    for parameter in required[:MAX_WARNINGS]:
        if parameter in signature.posonlyargs:
            yield f'`main` is given its input by name, which "{parameter.arg}" cannot be; remove the `/`'
        elif parameter.arg not in given:
            yield f'`main` needs "{parameter.arg}", which "input" does not give; add it there, or give it a default'
    names = {parameter.arg for parameter in (*positional, *signature.kwonlyargs)}
    for place, name in enumerate([] if signature.kwarg else sorted(set(given) - names)[:MAX_WARNINGS]):
        hint = did_you_mean(name, names) if place < MAX_HINTS else ""
        advice = hint or '; add it to `main`, or remove it from "input"'
        yield f'`main` has no parameter "{name[:200]}"{advice}'


def gaps(tree: ast.Module, *, most_seconds: float) -> list[tuple[int, str]]:
    """Return each thing that the code uses and the sandbox lacks, with the line of its first use."""
    source, lines = Source(tree), dict[str, int]()
    reader = _Reader(source, most_seconds)
    for node in sorted((node for node in source.nodes if hasattr(node, "lineno")), key=_line):
        for message in reader.gaps_at(node):
            lines.setdefault(message, _line(node))
        if len(lines) >= MAX_WARNINGS:
            break
    return [(line, message) for message, line in lines.items()]


class _Reader:
    def __init__(self, source: Source, most_seconds: float) -> None:
        self._source, self._path, self._most_seconds = source, source.path, most_seconds
        self._builtins, self._modules = _sandbox_names()["builtins"], _sandbox_names()["modules"]
        self._hints: dict[str, str] = {}

    def gaps_at(self, node: ast.AST) -> Iterator[str]:
        if lacked := _LACKED_SYNTAX.get(type(node)):
            yield f"the sandbox lacks {lacked}"
        match node:
            case ast.Import() | ast.ImportFrom() if node not in self._source.optional:
                yield from self._about_import(node)
            case ast.ClassDef():
                yield from self._about_class(node)
            case ast.Name(id=name, ctx=ast.Load()) if not self._is_set(name):
                if hasattr(builtins, name):
                    yield f"the sandbox lacks `{name}`; do without it"
                else:
                    advice = self._hint(name, self._source.bound) or '; code sees only what "input" gives to `main`'
                    yield f'"{name}" is not defined{advice}'
            case ast.Attribute(ctx=ast.Load()):
                yield from self._about_attribute(self._path(node.value), node.attr)
            case ast.Call():
                yield from self._about_call(node)
                yield from self._about_method_values(node)
                yield from self._about_method_call(node)
        if isinstance(node, ast.Name | ast.Attribute) and (path := self._path(node)) in OUTSIDE:
            yield f'the sandbox refuses `{path}`, as it has no files or environment; give what it needs in "input"'

    def _about_import(self, node: ast.Import | ast.ImportFrom) -> Iterator[str]:
        source = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
        for alias in node.names if source != "__future__" else ():
            if (module := source or alias.name) not in self._modules:
                yield f'the sandbox has no module "{module}"; use another node, or one of {", ".join(self._modules)}'
            elif source and alias.name != "*":
                yield from self._about_attribute(source, alias.name)

    def _about_attribute(self, owner: str, name: str) -> Iterator[str]:
        if owner in self._modules:
            if name not in self._modules[owner] and not name.startswith("_"):
                advice = self._hint(f"{owner}.{name}", self._modules[owner], cutoff=0.8) or "; do without it"
                yield f"the sandbox lacks `{owner}.{name}`{advice}"
        elif name in LACKED_METHODS and name not in self._source.bound and (owner, name) != ("bytes", "maketrans"):
            yield f"the sandbox lacks the method `{name}`; do without it"
        elif name in _METHODS.get(owner, ()):
            yield _as_a_value(name)

    def _about_class(self, node: ast.ClassDef) -> Iterator[str]:
        if any(keyword.arg == "metaclass" for keyword in node.keywords):
            yield "the sandbox lacks metaclasses; use a plain class"
        for base in node.bases:
            path = self._path(base.func if isinstance(base, ast.Call) else base)
            if path != "object" and (path in self._builtins or path.partition(".")[0] in self._modules):
                yield f"in the sandbox a class cannot inherit from `{path}`; use `{path}` itself"
        if any(isinstance(member, _FUNCTIONS) and member.decorator_list for member in node.body):
            yield "the sandbox lacks decorators on methods, such as `@property`; use a plain method"
        if not all(map(_fits_a_class, node.body)):
            yield "in the sandbox a class holds only methods and `name = value`; move the rest out of it"

    def _about_call(self, node: ast.Call) -> Iterator[str]:
        path, first = self._path(node.func), next(iter(node.args), None)
        if path in _SLEEPS and first and (seconds := self._source.number(first)) > self._most_seconds:
            yield f"it sleeps for {seconds:g} s, and code may sleep for only {self._most_seconds:g} s; use a Wait node"
        if path in _LACKED_CALLS:
            yield f"the sandbox cannot call `{path}`; {_LACKED_CALLS[path]}"
        for keyword in node.keywords:
            is_off = isinstance(keyword.value, ast.Constant) and keyword.value.value is False
            if keyword.arg in LACKED_OPTIONS.get(path, ()) and not (is_off and path == "dataclasses.dataclass"):
                yield f"the sandbox's `{path}` takes no `{keyword.arg}`; do without it"
        gives_a_list = isinstance(first, ast.Call) and self._path(first.func) in EAGER
        if path == "next" and (gives_a_list or isinstance(first, ast.GeneratorExp)):
            yield "in the sandbox `next` is given a list here, which it refuses; write `next(iter(…))`"
        if path in _EXCEPTIONS and path in self._builtins and node.args[1:]:
            yield "in the sandbox an exception takes one text; join its arguments"

    def _about_method_values(self, node: ast.Call) -> Iterator[str]:
        """Yield a warning for a method of data that is passed as a function, as in `max(totals, key=totals.get)`."""
        path, passed = self._path(node.func), list[ast.expr]()
        if path in ("map", "filter"):
            passed = node.args[:1]
        elif path in _TAKING_A_KEY or (isinstance(node.func, ast.Attribute) and node.func.attr == "sort"):
            passed = [keyword.value for keyword in node.keywords if keyword.arg == "key"]
        for each in (each for each in passed if isinstance(each, ast.Attribute) and not self._path(each)):
            if each.attr not in self._source.bound and any(each.attr in names for names in _METHODS.values()):
                yield _as_a_value(each.attr)

    def _about_method_call(self, node: ast.Call) -> Iterator[str]:
        name = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        is_of_re = self._path(node.func) == "re.sub"
        if name in self._source.bound and not is_of_re:
            return
        if is_of_re or name == "sub":
            given = _argument(node, int(is_of_re), "repl")
            if isinstance(given, ast.Lambda) or (isinstance(given, ast.Name) and given.id in self._source.functions):
                yield "the sandbox's `re.sub` takes no function; use `re.finditer`"
        elif name in ("encode", "decode") and isinstance(given := _argument(node, 0, "encoding"), ast.Constant):
            with suppress(LookupError, TypeError, ValueError):  # then it is no encoding's name
                if (encoding := codecs.lookup(str(given.value)).name).removesuffix("-le").removesuffix(
                    "-be"
                ) not in ENCODINGS:
                    yield f'the sandbox lacks the encoding "{encoding}"; it has {", ".join(ENCODINGS)}'

    def _is_set(self, name: str) -> bool:
        imported = self._source.imported
        return name in self._source.bound or name in imported or name in self._builtins or "*" in imported

    def _hint(self, path: str, known: Collection[str], cutoff: float = 0.6) -> str:
        if path not in self._hints and len(self._hints) < MAX_HINTS:
            self._hints[path] = did_you_mean(path.rpartition(".")[2], known, cutoff=cutoff)
        return self._hints.get(path, "")


@cache
def _sandbox_names() -> dict[str, Any]:
    listed = json.loads(NAMES_FILE.read_text(encoding="utf-8"))
    modules = {module: frozenset(names.split()) for module, names in listed["modules"].items()}
    return {"builtins": frozenset(listed["builtins"].split()), "modules": modules}


def _as_a_value(method: str) -> str:
    return f"in the sandbox `{method}` can only be called on a value, as in `value.{method}(…)`; use a lambda"


def _fits_a_class(member: ast.stmt) -> bool:
    match member:
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign() | ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
    return isinstance(member, _FUNCTIONS)


def _argument(call: ast.Call, place: int, name: str) -> ast.expr | None:
    return next(
        iter([*call.args[place : place + 1], *(each.value for each in call.keywords if each.arg == name)]), None
    )


def _line(node: ast.AST) -> int:
    return getattr(node, "lineno", 0)
