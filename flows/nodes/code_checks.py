"""What a Code node will fail on, found from its source. `sandbox_names.json` lists the names that the sandbox has."""

import ast
import builtins
import json
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from qadra.core.errors import did_you_mean

NAMES_FILE = Path(__file__).with_name("sandbox_names.json")
MAX_WARNINGS = 20

LACKED_METHODS = frozenset(
    {
        *("translate", "maketrans", "format_map", "to_bytes", "from_bytes", "isocalendar", "timetuple"),
        *("difference_update", "intersection_update", "symmetric_difference_update", "utcnow", "utcfromtimestamp"),
    }
)
OUTSIDE = frozenset(
    {
        *("open", "os.environ", "os.getenv", "os.listdir", "os.stat", "os.mkdir", "os.makedirs", "os.remove"),
        *("os.urandom", "os.rmdir", "os.unlink", "os.scandir", "os.path.exists", "os.path.isfile", "os.path.isdir"),
    }
)
"""Names that the sandbox has, and whose use it refuses."""

_LACKED_SYNTAX: dict[type[ast.AST], str] = {
    ast.Yield: "`yield`; build a list and return it",
    ast.YieldFrom: "`yield from`; build a list and return it",
    ast.Delete: "`del`; use `.pop(…)`",
    ast.AsyncFor: "`async for`; use `for`",
    ast.AsyncWith: "`async with`; leave it out",
    ast.TryStar: "`except*`; use `except`",
}
_LACKED_CALLS = {"datetime.datetime.today": "use `now`", "typing.TypeVar": "do without it"}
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
    for name in [] if signature.kwarg else sorted(set(given) - names)[:MAX_WARNINGS]:
        advice = did_you_mean(name, names) or '; add it to `main`, or remove it from "input"'
        yield f'`main` has no parameter "{name[:200]}"{advice}'


def gaps(tree: ast.Module, *, most_seconds: float) -> list[tuple[int, str]]:
    """Return each thing that the code uses and the sandbox lacks, with the line of its first use."""
    reader, lines = _Reader(tree, most_seconds), dict[str, int]()
    for node in sorted((node for node in reader.nodes if hasattr(node, "lineno")), key=_line):
        for message in reader.gaps_at(node):
            lines.setdefault(message, _line(node))
        if len(lines) >= MAX_WARNINGS:
            break
    return [(line, message) for message, line in lines.items()]


class _Reader:
    """Reads code without regard to scopes: a name that is bound anywhere counts as bound everywhere."""

    def __init__(self, tree: ast.Module, most_seconds: float) -> None:
        self.nodes, self._most_seconds = list(_evaluated(tree)), most_seconds
        self._builtins, self._modules = _sandbox_names()["builtins"], _sandbox_names()["modules"]
        self._bound = {name for node in self.nodes for name in _bound_by(node)}
        self._imported = {name: path for node in self.nodes for name, path in _imported_by(node)}
        self._numbers = {
            target.id: statement.value
            for statement in tree.body
            if isinstance(statement, ast.Assign)
            for target in statement.targets
            if isinstance(target, ast.Name)
        }
        tries = (node for node in self.nodes if isinstance(node, ast.Try) and node.handlers)
        self._tried = {statement for node in tries for statement in node.body}

    def gaps_at(self, node: ast.AST) -> Iterator[str]:
        if lacked := _LACKED_SYNTAX.get(type(node)):
            yield f"the sandbox lacks {lacked}"
        match node:
            case ast.Import() | ast.ImportFrom() if node not in self._tried:  # code may have a fallback for an import
                yield from self._about_import(node)
            case ast.ClassDef():
                yield from self._about_class(node)
            case ast.Name(id=name, ctx=ast.Load()) if not self._is_set(name):
                if hasattr(builtins, name):
                    yield f"the sandbox lacks `{name}`; do without it"
                else:
                    advice = did_you_mean(name, self._bound) or '; code sees only what "input" gives to `main`'
                    yield f'"{name}" is not defined{advice}'
            case ast.Attribute(attr=name, ctx=ast.Load()):
                if (owner := self._path(node.value)) in self._modules:
                    yield from self._about_member(owner, name)
                elif name in LACKED_METHODS and name not in self._bound:
                    yield f"the sandbox lacks the method `{name}`; do without it"
            case ast.Call():
                yield from self._about_call(node)
        if isinstance(node, ast.Name | ast.Attribute) and (path := self._path(node)) in OUTSIDE:
            yield f'the sandbox refuses `{path}`, as it has no files or environment; give what it needs in "input"'

    def _about_import(self, node: ast.Import | ast.ImportFrom) -> Iterator[str]:
        source = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None
        for alias in node.names if source != "__future__" else ():
            if (module := source or alias.name) not in self._modules:
                yield f'the sandbox has no module "{module}"; use another node, or one of {", ".join(self._modules)}'
            elif source and alias.name != "*":
                yield from self._about_member(source, alias.name)

    def _about_member(self, module: str, name: str) -> Iterator[str]:
        if name not in self._modules[module] and not name.startswith("_"):
            advice = did_you_mean(name, self._modules[module], cutoff=0.8) or "; do without it"
            yield f"the sandbox lacks `{module}.{name}`{advice}"

    def _about_class(self, node: ast.ClassDef) -> Iterator[str]:
        if any(keyword.arg == "metaclass" for keyword in node.keywords):
            yield "the sandbox lacks metaclasses; use a plain class"
        for base in node.bases:
            if (path := self._path(base)) != "object" and path in self._builtins:
                yield f"in the sandbox a class cannot inherit from `{path}`; use `{path}` itself"
        if any(isinstance(member, _FUNCTIONS) and member.decorator_list for member in node.body):
            yield "the sandbox lacks decorators on methods, such as `@property`; use a plain method"

    def _about_call(self, node: ast.Call) -> Iterator[str]:
        path, arguments = self._path(node.func), node.args
        if path in _SLEEPS and arguments and (seconds := self._number(arguments[0])) > self._most_seconds:
            yield f"it sleeps for {seconds:g} s, and code may sleep for only {self._most_seconds:g} s; use a Wait node"
        if path in _LACKED_CALLS:
            yield f"the sandbox cannot call `{path}`; {_LACKED_CALLS[path]}"
        if path == "re.sub" and arguments[1:] and isinstance(arguments[1], ast.Lambda):
            yield "the sandbox's `re.sub` takes no function; use `re.finditer`"

    def _is_set(self, name: str) -> bool:
        return name in self._bound or name in self._imported or name in self._builtins or "*" in self._imported

    def _path(self, node: ast.AST) -> str:
        """Return the full name of an imported or a built-in thing, such as `time.sleep`, or else ""."""
        match node:
            case ast.Name(id=name) if name not in self._bound:
                return self._imported.get(name, name)
            case ast.Attribute(value=ast.Name() | ast.Attribute(value=ast.Name())) if owner := self._path(node.value):
                return f"{owner}.{node.attr}"
        return ""

    def _number(self, node: ast.expr) -> float:
        """Return a number that is written out, as `13`, `2 * 60` or a constant's name, or else 0."""
        match self._numbers.get(node.id) if isinstance(node, ast.Name) else node:
            case ast.Constant(value=int(value) | float(value)):
                return float(min(value, 1e18))
            case ast.BinOp(left=ast.Constant() as left, op=ast.Mult(), right=ast.Constant() as right):
                return self._number(left) * self._number(right)
        return 0


@cache
def _sandbox_names() -> dict[str, Any]:
    listed = json.loads(NAMES_FILE.read_text(encoding="utf-8"))
    modules = {module: frozenset(names.split()) for module, names in listed["modules"].items()}
    return {"builtins": frozenset(listed["builtins"].split()), "modules": modules}


def _evaluated(tree: ast.AST) -> Iterator[ast.AST]:
    """Yield each node but those of annotations, which the sandbox never evaluates."""
    unread = [tree]
    while unread:
        yield (node := unread.pop())
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        unread += [child for child in ast.iter_child_nodes(node) if child is not annotation]


def _bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()) | ast.arg(arg=name):
            yield name
        case ast.MatchMapping(rest=str(name)):
            yield name
        case _ if not isinstance(node, ast.alias) and isinstance(defined := getattr(node, "name", None), str):
            yield defined  # by `def`, `class`, `except … as` or a pattern


def _imported_by(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each name that an import binds, with what it stands for."""
    if isinstance(node, ast.ImportFrom):
        yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)
    elif isinstance(node, ast.Import):
        for alias in node.names:
            package = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (package, package)


def _line(node: ast.AST) -> int:
    return getattr(node, "lineno", 0)
