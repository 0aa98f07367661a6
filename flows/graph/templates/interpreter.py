"""Runs the tree that `syntax` let through."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jinja2 import UndefinedError, nodes

from flows.graph.templates import filters, operators
from flows.graph.templates.syntax import Parsed
from flows.graph.templates.values import Budget, Missing, Scope, TemplateError, as_text, look_up, require
from qadra.core.jsonvalues import describe

Names = ChainMap[str, Any]


class Interpreter:
    """One rendering, with one budget however many templates it covers."""

    def __init__(self, scope: Scope) -> None:
        self._state: Any = scope.names
        self.budget = Budget(scope.rails)

    def text(self, parsed: Parsed, escape: Callable[[str], str] = str) -> str:
        """Render a template as text. `escape` is applied to each value filled in, not to the template's own text."""
        return "".join(piece for piece, _ in self.pieces(parsed, escape))

    def pieces(self, parsed: Parsed, escape: Callable[[str], str] = str) -> list[tuple[str, bool]]:
        """Render a template as pieces of text, each with whether it is a value that was filled in."""
        pieces = []
        size = 0
        with _as_template_errors():
            for piece, filled in self._run(parsed.body, ChainMap({}, self._state)):
                pieces.append((escape(piece) if filled else piece, filled))
                self.budget.allow(size := size + len(pieces[-1][0]))
        self.budget.spend(size)
        return pieces

    def value(self, parsed: Parsed) -> Any:
        if parsed.whole is None:
            return self.text(parsed)
        with _as_template_errors():
            return self._value(parsed.whole, self._state)  # an expression binds no name

    def _run(self, body: list[nodes.Node], names: Names) -> Iterator[tuple[str, bool]]:
        for statement in body:
            match statement:
                case nodes.Output():
                    for part in statement.nodes:
                        if isinstance(part, nodes.TemplateData):
                            yield part.data, False
                        else:
                            yield as_text(self._value(part, names)), True
                case nodes.If():
                    chosen = (arm.body for arm in (statement, *statement.elif_) if self._value(arm.test, names))
                    yield from self._run(next(chosen, statement.else_), names)
                case nodes.For():
                    yield from self._repeat(statement, names)
                case nodes.Assign():
                    _assign(statement.target, self._value(statement.node, names), names)

    def _repeat(self, loop: nodes.For, names: Names) -> Iterator[tuple[str, bool]]:
        source = self._value(loop.iter, names)
        if not isinstance(source, list | dict | str):
            raise TemplateError(f"cannot loop over {describe(source)}")

        def bound(item: Any) -> Names:
            self.budget.tick()
            inner = names.new_child()
            _assign(loop.target, item, inner)
            return inner

        items = [item for item in source if self._value(loop.test, bound(item))] if loop.test else source
        for index, item in enumerate(items):
            inner, left = bound(item), len(items) - index
            inner["loop"] = {
                "index": index + 1,
                "index0": index,
                "revindex": left,
                "revindex0": left - 1,
                "first": index == 0,
                "last": left == 1,
                "length": len(items),
            }
            yield from self._run(loop.body, inner)
        if not items:
            yield from self._run(loop.else_, names.new_child())

    def _value(self, node: nodes.Node, names: Names) -> Any:
        return require(self._evaluate(node, names))

    def _evaluate(self, node: nodes.Node, names: Names) -> Any:
        """Return an expression's value, or `Missing` if it is not set."""
        match node:
            case nodes.Const():
                return node.value
            case nodes.Name(name=name):
                try:  # asking nested ChainMaps whether they have it first would take several times as long
                    return names[name]
                except KeyError:
                    return None if name == "null" else Missing(name, name, names)
            case nodes.Getitem(arg=nodes.Slice() as cut):
                return self._slice(self._value(node.node, names), cut, names)
            case nodes.Getattr() | nodes.Getitem():
                return self._look_up(node, names)
            case nodes.And():
                return _testable(self._value(node.left, names)) and self._value(node.right, names)
            case nodes.Or():
                return self._value(node.left, names) or self._value(node.right, names)
            case nodes.Not():
                return not _testable(self._value(node.node, names))
            case nodes.CondExpr():
                chosen = node.expr1 if _testable(self._value(node.test, names)) else node.expr2
                return None if chosen is None else self._evaluate(chosen, names)
            case nodes.Compare():
                return self._compare(node, names)
            case nodes.BinExpr():
                left, right = self._value(node.left, names), self._value(node.right, names)
                return operators.calculate(node.operator, left, right, self.budget)
            case nodes.UnaryExpr():
                return operators.calculate(node.operator, 0, self._value(node.node, names), self.budget)
            case nodes.Concat():
                return "".join(self.budget.charge(as_text(self._value(part, names))) for part in node.nodes)
            case nodes.List() | nodes.Tuple():
                return [self.budget.charge(self._value(item, names)) for item in node.items]
            case nodes.Dict():
                pairs = ((self._value(pair.key, names), self._value(pair.value, names)) for pair in node.items)
                return {self.budget.charge(as_text(key)): self.budget.charge(value) for key, value in pairs}
            case nodes.Filter() | nodes.Test():
                return self._apply(node, names)
            case nodes.Call():
                numbers = range(*(self._value(argument, names) for argument in node.args))
                self.budget.spend(16 * len(numbers))
                return list(numbers)
        raise AssertionError(f"syntax let {type(node).__name__} through")

    def _look_up(self, node: nodes.Getattr | nodes.Getitem, names: Names) -> Any:
        container = self._evaluate(node.node, names)
        key = node.attr if isinstance(node, nodes.Getattr) else self._value(node.arg, names)
        found = look_up(container, key)
        if isinstance(found, Missing) and found is not container:
            found.path = _path(node.node) + (f".{key}" if isinstance(key, str) else f"[{key}]")
        return found

    def _slice(self, whole: Any, cut: nodes.Slice, names: Names) -> Any:
        if not isinstance(whole, list | str):
            raise TemplateError(f"cannot slice {describe(whole)}")
        ends: list[Any] = [end and self._value(end, names) for end in (cut.start, cut.stop, cut.step)]
        part = whole[slice(*ends)]
        self.budget.spend(len(part))
        return part

    def _compare(self, node: nodes.Compare, names: Names) -> bool:
        left = self._value(node.expr, names)
        for operand in node.ops:
            right = self._value(operand.expr, names)
            if isinstance(right, list | dict | str):
                self.budget.tick()
            if not operators.COMPARISONS[operand.op](left, right):
                return False
            left = right
        return True

    def _apply(self, node: Any, names: Names) -> Any:
        subject = self._evaluate(node.node, names)
        # A fallback may itself be unset, as in `a | default(b) | default(0)`.
        evaluate = self._evaluate if node.name in ("default", "d") else self._value
        args = [evaluate(argument, names) for argument in node.args]
        kwargs = {keyword.key: evaluate(keyword.value, names) for keyword in node.kwargs}
        if isinstance(node, nodes.Filter):
            return filters.apply(node.name, self.budget, subject, *args, **kwargs)
        return filters.TESTS[node.name](subject if node.name.endswith("defined") else require(subject), *args, **kwargs)


def _testable(value: Any) -> Any:
    """Return a value to test, refusing the text "false": it would count as true, which is never what was meant."""
    if isinstance(value, str) and len(value) == 5 and value.lower() == "false":
        raise TemplateError(f"{describe(value)} is not a boolean; declare its field as one, or compare it")
    return value


def _assign(target: nodes.Node, value: Any, names: Names) -> None:
    if isinstance(target, nodes.Name):
        names[target.name] = value
        return
    parts = list(target.iter_child_nodes())
    if not isinstance(value, list) or len(value) != len(parts):
        raise TemplateError(f"cannot unpack {describe(value)} into {len(parts)} names; for an object, use | items")
    for part, item in zip(parts, value, strict=True):
        _assign(part, item, names)


def _path(node: nodes.Node) -> str:
    match node:
        case nodes.Name():
            return node.name
        case nodes.Getattr():
            return f"{_path(node.node)}.{node.attr}"
        case nodes.Getitem(arg=nodes.Const(value=key)):
            return f"{_path(node.node)}[{key!r}]"
        case nodes.Getitem():
            return f"{_path(node.node)}[…]"
    return "(…)"


@contextmanager
def _as_template_errors() -> Iterator[None]:
    try:
        yield
    except ZeroDivisionError:
        raise TemplateError("division by zero") from None
    except OverflowError:
        raise TemplateError("a number is too large") from None
    except RecursionError:
        raise TemplateError("a value is nested too deeply") from None
    except (TypeError, ValueError, UndefinedError) as error:
        raise TemplateError(str(error)) from None
