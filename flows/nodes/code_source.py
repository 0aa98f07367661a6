"""Python source as the checks of a Code node see it: the parts that run, and what their names stand for."""

import ast
from collections import defaultdict
from collections.abc import Iterator

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


class Source:
    """It has no regard to scopes: a name that is bound anywhere counts as bound everywhere."""

    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(_evaluated(tree))
        paths = defaultdict(set)
        for name, path in (each for node in self.nodes for each in _imported_by(node)):
            paths[name].add(path)
        self.imported = {name: min(each) for name, each in paths.items() if len(each) == 1}
        self.bound = {name for node in self.nodes for name in _bound_by(node)} | (paths.keys() - self.imported.keys())
        self.functions = {node.name for node in self.nodes if isinstance(node, ast.FunctionDef)} - {
            name for node in self.nodes if isinstance(node, ast.Name | ast.arg) for name in _bound_by(node)
        }
        self.optional = {statement for node in self.nodes if isinstance(node, ast.Try) for statement in _optional(node)}
        """The statements that are tried with a fallback for a failed import, and those of the fallback."""
        self._constants = {
            target.id: statement.value
            for statement in tree.body
            if isinstance(statement, ast.Assign)
            for target in statement.targets
            if isinstance(target, ast.Name)
        }

    def path(self, node: ast.AST) -> str:
        """Return the full name of an imported or a built-in thing, such as `time.sleep`, or else ""."""
        match node:
            case ast.Name(id=name) if name not in self.bound:
                return self.imported.get(name, name)
            case ast.Attribute(value=ast.Name() | ast.Attribute(value=ast.Name())) if owner := self.path(node.value):
                return f"{owner}.{node.attr}"
        return ""

    def number(self, node: ast.expr) -> float:
        """Return a number that is written out, as `13`, `2 * 60` or a constant's name, or else 0."""
        match self._constants.get(node.id) if isinstance(node, ast.Name) else node:
            case ast.Constant(value=int(value) | float(value)):
                return float(min(value, 1e18))
            case ast.BinOp(left=ast.Constant() as left, op=ast.Mult(), right=ast.Constant() as right):
                return self.number(left) * self.number(right)
        return 0


def _evaluated(tree: ast.AST) -> Iterator[ast.AST]:
    """Yield each node but those of annotations and of `if TYPE_CHECKING`, which the sandbox never evaluates."""
    unread = [tree]
    while unread:
        yield (node := unread.pop())
        match node:
            case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                unread += [node.test, *node.orelse]
            case _:
                annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
                unread += [child for child in ast.iter_child_nodes(node) if child is not annotation]


def _optional(node: ast.Try) -> Iterator[ast.stmt]:
    fallbacks = [handler for handler in node.handlers if _catches_a_failed_import(handler)]
    if fallbacks and any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body):
        yield from node.body
        yield from (statement for handler in fallbacks for statement in handler.body)


def _catches_a_failed_import(handler: ast.ExceptHandler) -> bool:
    caught = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return any(each is None or (isinstance(each, ast.Name) and each.id in _IMPORT_ERRORS) for each in caught)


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
