"""What a template needs of state, known without running it. It follows the interpreter's rules for unset names."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from jinja2 import nodes

from flows.graph.rails import Rails
from flows.graph.templates.interpreter import Interpreter
from flows.graph.templates.syntax import Parsed, assigned_names
from flows.graph.templates.values import Scope
from qadra.core.errors import QadraError

Names = frozenset[str]

MAX_ALTERNATIVES = 20
MAX_GUARD_PARTS = 12
"""The size of the largest test that is tried with its name unset, to see whether it guards that name."""
TRIAL_RAILS = Rails(template_seconds=0.02, state_bytes=20_000)
"""The limits under which a check tries an expression out."""

_NONE: Names = frozenset()
_DEFAULTS = ("default", "d")
_DEFINED = ("defined", "undefined")


@dataclass(frozen=True)
class Need:
    keys: tuple[str, ...]
    """One of them must be set: `a | default(b)` needs `("b", "a")`. The first is the one that an error names."""
    guards: Names
    """The keys that a test around it has found to be set."""
    is_conditional: bool
    """Whether it is in a part that runs only for some values, as opposed to only when some keys are set."""


def needs_of(parsed: Parsed) -> list[Need]:
    """Return what a template may fail for want of, if each of its tests can go either way."""
    finder = _Finder()
    if parsed.whole is None:
        finder.statements(parsed.body, _Place())
    else:
        finder.value(parsed.whole, _Place())
    return list(finder.found)


def proven_by(test: nodes.Node) -> dict[bool, Names]:
    """Map each outcome of a test to the keys that must be set for it, as `x is defined` needs `x` to be true."""
    match test:
        case nodes.Not():
            inner = proven_by(test.node)
            return {True: inner[False], False: inner[True]}
        case nodes.And() | nodes.Or():
            left, right, both = proven_by(test.left), proven_by(test.right), isinstance(test, nodes.And)
            return {both: left[both] | right[both], not both: left[not both] & (left[both] | right[not both])}
    parts: list[Any] = [test, *test.find_all(nodes.Node)]
    names = frozenset(part.name for part in parts if isinstance(part, nodes.Name)) - {"null"}
    guards = (part.name in _DEFAULTS + _DEFINED for part in parts if isinstance(part, nodes.Filter | nodes.Test))
    if len(names) == 1 and len(parts) <= MAX_GUARD_PARTS and any(guards):
        try:
            when_unset = bool(Interpreter(Scope({}, TRIAL_RAILS)).value(Parsed([], parts[0], names)))
        except QadraError:
            pass
        else:
            return {when_unset: _NONE, not when_unset: names}
    return {True: _NONE, False: _NONE}


@dataclass(frozen=True)
class _Place:
    """What holds where a part of a template runs."""

    assigned: Names = _NONE
    """The template's own names, from `set` and `for`."""
    guards: Names = _NONE
    unless: Names = _NONE
    """The part does not run if one of these keys is set."""
    is_conditional: bool = False


class _Finder:
    """One walk of a template."""

    def __init__(self) -> None:
        self.found: dict[Need, None] = {}

    def statements(self, body: Iterable[nodes.Node], place: _Place) -> Names:
        """Return the template's own names afterwards."""
        for statement in body:
            match statement:
                case nodes.Output():
                    for part in statement.nodes:
                        self.value(part, place)
                case nodes.Assign():
                    self.value(statement.node, place)
                    place = replace(place, assigned=place.assigned | assigned_names(statement.target))
                case nodes.If():
                    place = replace(place, assigned=self._choice(statement, place))
                case nodes.For():
                    self.value(statement.iter, place)
                    inside = replace(
                        place, assigned=place.assigned | assigned_names(statement.target), is_conditional=True
                    )
                    inside = self._test(statement.test, inside)[True] if statement.test else inside
                    self.statements(statement.body, replace(inside, assigned=inside.assigned | {"loop"}))
                    self.statements(statement.else_, replace(place, is_conditional=True))
        return place.assigned

    def value(self, node: nodes.Node, place: _Place, *, may_be_unset: bool = False) -> None:
        match node:
            case nodes.Name(name=name):
                keys = (name, *sorted(place.unless - {name})[:MAX_ALTERNATIVES])
                if not (may_be_unset or name == "null" or name in place.guards or place.assigned.intersection(keys)):
                    self.found[Need(keys, place.guards, place.is_conditional)] = None
            case nodes.Getattr():
                self.value(node.node, place, may_be_unset=may_be_unset)
            case nodes.Getitem(arg=key) if not isinstance(key, nodes.Slice):
                self.value(node.node, place, may_be_unset=may_be_unset)
                self.value(key, place)
            case nodes.And() | nodes.Or():
                self.value(node.right, self._test(node.left, place)[isinstance(node, nodes.And)])
            case nodes.CondExpr():
                arms = self._test(node.test, place)
                for outcome, arm in ((True, node.expr1), (False, node.expr2)):
                    if arm:
                        self.value(arm, arms[outcome], may_be_unset=may_be_unset)
            case nodes.Filter(node=nodes.Node() as subject) if node.name in _DEFAULTS:
                self.value(subject, place, may_be_unset=True)
                otherwise = replace(place, unless=place.unless | _sources(subject))
                for fallback in (*node.args, *(keyword.value for keyword in node.kwargs)):
                    self.value(fallback, otherwise, may_be_unset=may_be_unset)
            case nodes.Test() if node.name in _DEFINED:
                self.value(node.node, place, may_be_unset=True)
            case _:
                for part in node.args if isinstance(node, nodes.Call) else node.iter_child_nodes():
                    self.value(part, place)

    def _test(self, test: nodes.Node, place: _Place) -> dict[bool, _Place]:
        """Walk a test, and return the place that each of its outcomes leads to."""
        self.value(test, place)
        proven = proven_by(test)
        by_value = place.is_conditional or not any(proven.values())
        return {
            outcome: _Place(
                place.assigned, place.guards | proven[outcome], place.unless | proven[not outcome], by_value
            )
            for outcome in proven
        }

    def _choice(self, statement: nodes.If, place: _Place) -> Names:
        after = []
        for arm in (statement, *statement.elif_):
            outcomes = self._test(arm.test, place)
            after.append(self.statements(arm.body, outcomes[True]) | outcomes[True].guards)
            place = outcomes[False]
        return (self.statements(statement.else_, place) | place.guards).intersection(*after)


def _sources(node: nodes.Node | None) -> Names:
    """Return the keys that the subject of a `default` takes its value from."""
    match node:
        case nodes.Name():
            return frozenset({node.name})
        case nodes.Getattr() | nodes.Getitem():
            return _sources(node.node)
        case nodes.Filter() if node.name in _DEFAULTS:
            return _sources(node.node).union(*map(_sources, node.args[:1]))
    return _NONE
