from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from flows.graph.keys import Name
from flows.graph.spec import ERROR, Config, Handle, TemplateUse
from flows.graph.templates import Expression
from flows.nodes.contract import Done, Node, Step

DEFAULT = "default"


def _unreserved(handle: str) -> str:
    if handle in (DEFAULT, ERROR):
        raise ValueError(f'the node has a handle "{handle}" already; choose another name')
    return handle


CustomHandle = Annotated[Name, AfterValidator(_unreserved)]


class Condition(Node):
    """Goes one way or the other."""

    category = "Logic"
    keywords = ("if", "else", "branch")
    self_contained = True
    fixed_handles = ("true", "false")
    headline = ("expression",)

    expression: Expression = Field(description="Such as `amount > 1000`.")

    def keys_by_handle(self, node_id: str) -> dict[Handle, Collection[str]]:
        proven = self.expression.proven_keys()
        return {"true": proven[True], "false": proven[False]}

    def run(self, step: Step) -> Done:
        return Done(handle="true" if self.expression.holds(step.scope) else "false")


class Case(Config):
    handle: CustomHandle
    expression: Expression


class Switch(Node):
    """Takes the first case that holds, or else `default`."""

    category = "Logic"
    keywords = ("case", "branch")
    self_contained = True
    fixed_handles = (DEFAULT,)
    handles_from = "cases"
    headline = ("cases",)

    cases: list[Case] = Field(description="Tested in order.")

    def template_uses(self) -> Iterator[TemplateUse]:
        proven: frozenset[str] = frozenset()
        for use in super().template_uses():
            if use.option == "cases" and isinstance(test := use.template, Expression):
                use, proven = replace(use, given=proven), proven | test.proven_keys()[False]
            yield use

    def keys_by_handle(self, node_id: str) -> dict[Handle, Collection[str]]:
        keys: dict[Handle, frozenset[str]] = {}
        by_earlier_cases: frozenset[str] = frozenset()
        for case in self.cases:
            proven = case.expression.proven_keys()
            here = by_earlier_cases | proven[True]
            keys[case.handle] = keys.get(case.handle, here) & here
            by_earlier_cases |= proven[False]
        return {**keys, DEFAULT: by_earlier_cases}

    def run(self, step: Step) -> Done:
        return Done(handle=next((case.handle for case in self.cases if case.expression.holds(step.scope)), DEFAULT))
